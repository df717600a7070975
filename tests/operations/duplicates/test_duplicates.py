from datetime import timedelta

import pytest
from django.utils import timezone

from audit.models import Entry
from opsconsole.operations.agent_view import for_agent
from opsconsole.operations.control import cancellation
from opsconsole.operations.gate import decisions
from opsconsole.operations.models import Key, Operation
from opsconsole.tools import Conflict, Forbidden, Invalid
from tests.office import GROUP, at_once, fresh, later, step
from tests.receiver import answer

pytestmark = pytest.mark.usefixtures("billing")

INVOICE = {"invoice": "A-1"}


def test_twenty_calls_at_once_with_one_key_make_one_operation(office, receiver):
    office.offer(step())
    answers = at_once(*[lambda: office.ask(arguments=INVOICE, key="k")] * 20)
    assert {each.operation.id for each in answers} == {Operation.objects.get().id}
    assert sum(not each.replayed for each in answers) == 1
    office.work()
    assert len(receiver.effects) == 1


def test_twenty_calls_at_once_with_one_business_key_make_one_operation(office):
    office.offer(step(), business_key=("invoice",))
    answers = at_once(*[lambda: office.ask(arguments=INVOICE)] * 20)
    assert {each.operation.id for each in answers} == {Operation.objects.get().id}


def test_of_equal_calls_at_once_under_new_keys_one_runs_and_the_rest_go_to_a_person(office, receiver):
    office.offer(step())
    operations = at_once(*[lambda: office.propose(arguments=INVOICE)] * 8)
    assert sorted(each.reason for each in operations) == ["", *["suspected_duplicate"] * 7]
    office.work()
    assert len(receiver.effects) == 1


def test_a_key_with_other_content_is_refused(office):
    office.offer(step())
    office.propose(arguments=INVOICE, key="k")
    with pytest.raises(Invalid, match="other content"):
        office.propose(arguments={"invoice": "A-2"}, key="k")


def test_a_key_with_another_requester_is_refused(office):
    office.offer(step())
    office.agent.acts_for.add(office.manager)
    office.propose(arguments=INVOICE, key="k")
    with pytest.raises(Invalid, match="other content"):
        office.propose(arguments=INVOICE, key="k", on_behalf_of="legal-manager")


def test_keys_belong_to_their_agent(office):
    office.offer(step())
    _, token = office.add_agent("other-agent")
    assert office.propose(key="k").id != office.propose(key="k", token=token).id


def test_a_retry_gets_its_answer_although_the_call_is_no_longer_valid(office, monkeypatch):
    tool = office.offer(step())
    first = office.propose(arguments=INVOICE, key="k")
    monkeypatch.setattr(tool, "validate", lambda arguments: pytest.fail("the key comes first"))
    assert office.propose(arguments=INVOICE, key="k") == first


@pytest.mark.parametrize(("risk", "days"), [("low", 30), ("medium", 400)])
def test_a_key_lasts_as_long_as_its_risk_says(office, receiver, risk, days):
    office.offer(step(), risk=risk)
    first = office.propose(arguments=INVOICE, key="k")
    office.work(first if risk == "low" else office.approve(first))
    with later(days=days - 1):
        assert office.propose(arguments=INVOICE, key="k") == first
    with later(days=days + 1):
        second = office.propose(arguments=INVOICE, key="k")
        office.work(second if risk == "low" else office.approve(second))
    assert len({effect.key for effect in receiver.effects}) == 2


def test_a_high_risk_key_lasts_for_good(office):
    office.offer(step(), risk="high")
    first = office.work(office.approve(office.propose(arguments=INVOICE, key="k")))
    with later(days=5000):
        assert office.propose(arguments=INVOICE, key="k") == first


def test_keys_are_stored_only_as_hmacs(office):
    office.offer(step(), business_key=("invoice",))
    office.propose(arguments=INVOICE, key="readable-key")
    stored = str(list(Key.objects.values()))
    assert "readable-key" not in stored and "A-1" not in stored
    assert Entry.objects.get(action="proposal.accepted").facts["key"] == "readable-key"


def test_a_business_key_answers_equal_arguments_and_refuses_others(office):
    office.offer(step(), business_key=("invoice",))
    first = office.work(office.propose(arguments=INVOICE))
    assert office.propose(arguments={**INVOICE, "amount": "10.00"}) == first  # the default, spelled out
    with pytest.raises(Conflict, match=str(first.id)):
        office.propose(arguments={**INVOICE, "amount": "11.00"})


def test_a_second_agent_must_pass_its_own_checks_and_its_sponsor_cannot_approve(office):
    office.offer(step(), business_key=("invoice",), risk="high")
    first = office.propose(arguments=INVOICE)
    _, outsider = office.add_agent("outsider", tools=[])
    with pytest.raises(Forbidden):
        office.propose(arguments=INVOICE, token=outsider)
    _, token = office.add_agent("managers-agent", sponsor=office.manager)
    assert office.propose(arguments=INVOICE, token=token) == first
    with pytest.raises(Forbidden):
        office.approve(first)
    assert office.approve(first, office.user("second", manages=[GROUP])).state == "processing"


def test_a_repeat_is_suspected_for_a_day(office):
    office.offer(step())
    office.work(office.propose(arguments=INVOICE))
    with later(hours=25):
        assert office.propose(arguments=INVOICE).state == "processing"


def test_a_cancelled_repeat_does_not_hide_the_operation_before_it(office):
    office.offer(step())
    first = office.work(office.propose(arguments=INVOICE))
    cancellation.cancel(office.propose(arguments=INVOICE).id, office.clerk.actor)
    third = office.propose(arguments=INVOICE)
    assert (third.state, third.detail) == ("awaiting_approval", str(first.id))


def test_a_repeatable_tool_suspects_nothing(office, receiver):
    office.offer(step(), repeatable=True)
    office.propose(arguments=INVOICE)
    office.work(office.propose(arguments=INVOICE))
    assert len(receiver.effects) == 2


@pytest.mark.parametrize("business_key", [(), ("invoice",)])
def test_a_repeat_of_what_was_compensated_goes_to_a_person_and_has_new_step_keys(office, receiver, business_key):
    office.offer(step(undo="resend"), step("book"), business_key=business_key)
    receiver.script("/book", answer(422))
    assert office.work(office.propose(arguments=INVOICE)).state == "compensated"
    with later(days=90):
        repeat = office.propose(arguments=INVOICE)
        assert (repeat.state, repeat.reason) == ("awaiting_approval", "repeats_compensated")
        office.work(office.approve(repeat))
    assert len({effect.key for effect in receiver.effects if effect.path == "/charge"}) == 2


@pytest.mark.parametrize("business_key", [(), ("invoice",)])
def test_proposing_again_what_was_rejected_returns_the_rejection_for_a_week(office, business_key):
    office.offer(step(), risk="medium", business_key=business_key)
    first = office.reject(office.propose(arguments=INVOICE), "Paid by hand")
    again = office.ask(arguments=INVOICE)
    assert again.replayed and "Paid by hand" in for_agent(again.operation)["message"]
    assert Operation.objects.count() == 1
    with later(days=8):
        assert office.propose(arguments=INVOICE) != first


def test_a_rejection_can_be_lifted_by_an_approver_only(office):
    office.offer(step(), risk="medium")
    first = office.reject(office.propose(arguments=INVOICE))
    with pytest.raises(Forbidden):
        decisions.lift_rejection(first.id, office.clerk)
    decisions.lift_rejection(first.id, office.manager)
    assert office.propose(arguments=INVOICE).state == "awaiting_approval"


def test_after_an_expiry_a_new_key_makes_a_new_operation(office):
    office.offer(step(), risk="medium", business_key=("invoice",), last_day=timezone.localdate() + timedelta(days=60))
    first = office.propose(arguments=INVOICE, key="k")
    with later(days=15):
        office.work()
        assert office.propose(arguments=INVOICE, key="k").state == "expired"
        assert office.propose(arguments=INVOICE) != fresh(first)


def test_a_retry_that_is_overtaken_by_its_first_try_is_not_refused_for_what_that_did(office):
    tool = office.offer()

    def overtaken(call):  # as a plan that waits for its subject's lock, and then finds the work done
        del tool.plan
        at_once(lambda: office.propose(arguments=INVOICE, key="k"))
        raise Conflict("paid", "This invoice has been paid.")

    tool.plan = overtaken
    retry = office.ask(arguments=INVOICE, key="k")
    assert (retry.operation, retry.replayed) == (Operation.objects.get(), True)
