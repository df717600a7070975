import json
from datetime import timedelta

import pydantic
import pytest
import time_machine
from django.utils import timezone

from audit.models import Entry
from opsconsole.api.mcp import tools
from opsconsole.operations.models import Operation
from opsconsole.tools import Refusal
from tests.office import actions, at_once, fresh, later, step
from tests.operations.ready import ready

A1 = {"invoice": "A-1"}


def asking(token, name, arguments, meta=None):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return tools.ToolCall(token, name, f'{{"params": {{"arguments": {text}, "_meta": {json.dumps(meta)}}}}}'.encode())


@pytest.fixture
def call(office, billing):
    def call(arguments=A1, name="pay", token=office.token, meta=None):
        return tools.call(asking(token, name, arguments, meta))

    office.offer(step())
    return call


def stored(found):
    return Operation.objects.get(pk=found.operation["id"])


def refusal(call, *arguments, **options):
    with pytest.raises(Refusal) as raised:
        call(*arguments, **options)
    return raised.value.code


def test_without_a_key_the_same_content_is_a_repeat_whatever_its_order_or_rationale(call):
    first = call({"invoice": "A-1", "amount": "2", "rationale": "It is due."})
    again = call({"amount": "2", "invoice": "A-1", "rationale": "Trying again.", "idempotency_key": ""})
    assert (first.replayed, again.replayed, stored(again)) == (False, True, stored(first))
    assert stored(first).rationale == "It is due." and "proposal.replayed" in actions(stored(first))
    assert not call({"invoice": "A-1", "amount": "3"}).replayed


def test_a_derived_key_lasts_a_day_after_completion_and_a_month_later_the_call_takes_effect_again(call, office):
    first = office.work(stored(call()))
    with later(hours=23):
        assert stored(call()) == first
    with later(days=30):
        again = call()
        assert not again.replayed and office.work(stored(again)).state == "completed"
    assert stored(again).seed != first.seed and Operation.objects.filter(state="completed").count() == 2


def test_a_derived_key_lasts_while_the_operation_is_open_even_at_high_risk_and_no_longer(call, office):
    office.offer(step(), risk="high")
    first = stored(call())
    with later(days=10):
        assert stored(call()) == first
        office.approve(first)
        assert office.work(first).state == "completed"
    with later(days=12):
        assert stored(call()) != first


def test_a_given_key_outlasts_a_derived_one_and_is_shared_with_rest(call, office):
    first = office.work(office.propose(arguments=A1, key="k"))
    with later(days=20):
        assert stored(call(A1 | {"idempotency_key": "k"})) == first
        assert refusal(call, {"invoice": "A-2", "idempotency_key": "k"}) == "key_reused"


def test_a_rejected_call_is_not_put_to_the_approver_again(call, office):
    office.offer(step(), risk="medium")
    office.reject(first := stored(call()))
    assert [stored(call()), stored(call())] == [first, first] and fresh(first).state == "rejected"


def test_a_derived_key_belongs_to_one_agent_and_one_requester(call, office):
    office.agent.acts_for.add(office.manager)
    _, token = office.add_agent("other-agent")
    first, other = call(), call(token=token)
    for_manager = call(meta={"opsconsole/on_behalf_of": "legal-manager"})
    assert len({stored(each) for each in (first, other, for_manager)}) == 3
    assert (stored(other).reason, stored(for_manager).requester) == ("suspected_duplicate", office.manager)
    assert refusal(call, {"id": str(stored(first).id)}, "get_operation", token) == "unknown_operation"


def test_equal_calls_at_once_make_one_operation(call, office):
    ready(office.offer(step()))
    assert sorted(each.replayed for each in at_once(call, call, call)) == [False, True, True]
    assert Operation.objects.count() == 1


def test_a_repeatable_tool_needs_a_real_key_and_its_schema_says_so(call, office):
    office.offer(step(), repeatable=True)
    assert refusal(call) == "key_required"
    assert [call(A1 | {"idempotency_key": key}).replayed for key in "aba"] == [False, False, True]
    [pay] = (tool for tool in tools.listed(office.token) if tool["name"] == "pay")
    assert pay["inputSchema"]["required"] == ["invoice", "idempotency_key"]


def test_a_tool_keeps_its_own_argument_of_an_added_name(call, office):
    office.offer(step()).Arguments = pydantic.create_model("Arguments", invoice=str, rationale=str)
    assert call(A1 | {"rationale": "Late fee"}).operation["arguments"] == A1 | {"rationale": "Late fee"}


def nested(levels):
    return '{"a": ' * levels + "1" + "}" * levels


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ('{"invoice": "1", "invoice": "2"}', "not_json"),
        ('{"invoice": NaN}', "not_json"),
        ('{"invoice": 1e999}', "number_too_large"),
        ('{"invoice": "\\u0000"}', "unstorable_text"),
        (nested(32), "invalid_arguments"),
        (nested(33), "too_deep"),
        (A1 | {"idempotency_key": 7}, "bad_key"),
        (A1 | {"idempotency_key": "k" * 256}, "bad_key"),
        (A1 | {"rationale": []}, "invalid_body"),
    ],
)
def test_bad_input_is_refused_and_audited(call, arguments, code):
    assert refusal(call, arguments) == code
    assert not Operation.objects.exists() and Entry.objects.filter(action="proposal.refused").count() == 1


def test_a_tool_name_that_cannot_be_stored_is_refused(call):
    assert refusal(call, A1, "pay\x00") == "unstorable_text"


def test_read_tools_have_a_rate_of_their_own(call, office):
    _, token = office.add_agent("slow-agent", tools=["pay"], rate_per_minute=1)
    with time_machine.travel(timezone.now().replace(second=0) + timedelta(days=1), tick=False) as clock:
        asked = {"id": str(call(token=token).operation["id"])}
        for _ in range(10):
            call(asked, "get_operation", token)
        assert refusal(call, asked, "get_operation", token) == "over_rate"
        clock.shift(60)
        assert str(call(asked, "get_operation", token).operation["id"]) == asked["id"]


def test_an_agent_keeps_to_its_rate_and_sees_only_its_own_tools(call, office):
    _, token = office.add_agent("slow-agent", tools=["pay"], rate_per_minute=2)
    assert "create_task" not in {tool["name"] for tool in tools.listed(token)}
    assert refusal(call, {"contract": "A", "title": "B"}, "create_task", token) == "tool_not_allowed"
    call(token=token)
    assert refusal(call, {"invoice": "A-2"}, token=token) == "over_rate"
