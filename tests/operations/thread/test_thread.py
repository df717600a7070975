"""Questions, answers and notes, as an agent meets them."""

import json
from typing import Annotated

import pydantic
import pytest

from audit import masking, sealing
from audit.entries import COMMAND_LINE
from audit.models import Entry
from opsconsole.events.models import Subscription
from opsconsole.operations import agents, tool_registry
from opsconsole.operations.agent_view import for_caller
from opsconsole.operations.gate import decisions, edits
from opsconsole.operations.models import Operation
from opsconsole.operations.thread import answers, questions
from opsconsole.people.models import User
from opsconsole.retention.erase import erase
from opsconsole.retention.erasure_scope import Scope
from opsconsole.store.change import Change
from opsconsole.tools import Personal, Refusal, Secret
from outbox.models import Message
from tests.assistants.assistant import Assistant
from tests.office import GROUP, Pay, actions, fresh, step

A1 = {"invoice": "A-1"}
BETTER = {"payee": "Selin Demirci", "pin": "second-secret-value"}


@pytest.fixture
def operation(office, billing):
    office.offer(step(), risk="medium", business_key=("invoice",))
    return office.propose(arguments=A1, key="k", reference="run-1")


@pytest.fixture
def ask(office):
    def ask(operation, text="Why this much?", to=None):
        questions.ask(operation.id, office.manager, to or f"agent:{office.agent.pk}", text)
        return max(fresh(operation).progress.questions)

    return ask


@pytest.fixture
def rest(client, office):
    def rest(path, token=office.token, **body):
        send = {"data": json.dumps(body), "content_type": "application/json"} if body else {}
        method = client.post if body else client.get
        return method(f"/api/v1/operations/{path}", headers={"Authorization": f"Bearer {token}"}, **send).json()

    return rest


def test_the_agent_gets_each_question_in_turn_and_a_repeated_answer_counts_once(office, operation, ask, rest):
    Subscription.objects.create(name="log", destination_id="billing")
    first, second = ask(operation), ask(operation, 'Is it "due"?')
    ask(operation, "Do you trust the agent?", str(office.clerk.actor))
    seen = rest(operation.id)
    assert seen["question"] == {"id": first, "text": "Why this much?"} and "answer_question" in seen["message"]
    sealing.checkpoint()
    assert [(each["reference"], each["question"]["id"]) for each in rest("decided")["items"]] == [("run-1", first)]
    for _ in range(2):
        assert rest(f"{operation.id}/answer", question=first, text="See the order.")["question"]["id"] == second
    seen = rest(f"{operation.id}/answer", question=second, text="Yes.")
    assert "question" not in seen and rest("decided")["items"] == []
    assert [each["text"] for each in seen["thread"]] == ["Why this much?", 'Is it "due"?', "See the order.", "Yes."]
    assert office.manager.notifications.filter(kind="answer").count() == 2
    events = Message.objects.filter(topic="event").values_list("payload__event__type", flat=True)
    assert sorted(events) == ["question.answered"] * 2 + ["question.asked"] * 2


def test_a_replacement_is_approved_afresh_and_is_what_runs(office, operation, ask, rest):
    answer = {"question": ask(operation), "text": "I misread it.", "arguments": A1 | {"amount": "7.00"}}
    assert rest(f"{operation.id}/answer", **answer | {"arguments": {"amount": "7"}})["code"] == "invalid_arguments"
    for _ in range(2):
        assert rest(f"{operation.id}/answer", **answer)["arguments"]["amount"] == "7.00"
    assert rest(f"{operation.id}/answer", **answer | {"arguments": A1})["code"] == "already_answered"
    with pytest.raises(Refusal):
        office.approve(operation)  # as it was first shown
    done = office.work(office.approve(fresh(operation)))
    assert (done.state, done.plan.arguments["amount"]) == ("completed", "7.00")
    assert office.propose(arguments=A1, key="k") == done and actions(done).count("proposal.replaced") == 1


@pytest.mark.parametrize("rejected", [False, True])
def test_what_was_replaced_does_not_answer_another_requester(office, operation, ask, rest, rejected):
    rest(f"{operation.id}/answer", question=ask(operation), text="The other one.", arguments={"invoice": "B-2"})
    (office.reject if rejected else office.approve)(fresh(operation))
    assert office.propose(arguments=A1, key="k") == operation
    token = office.add_agent("other", sponsor=office.user("ada", member_of=[GROUP]))[1]
    theirs = office.propose(arguments=A1, token=token)
    assert (theirs.plan.arguments["invoice"], theirs.state) == ("A-1", "awaiting_approval")
    assert office.propose(arguments=A1, token=token) == theirs
    assert office.propose(arguments={"invoice": "B-2"}, token=token) == operation


def test_a_replacement_under_the_same_business_key_refuses_another_requester(office, operation, ask, rest):
    rest(f"{operation.id}/answer", question=ask(operation), text="Less.", arguments=A1 | {"amount": "7.00"})
    token = office.add_agent("other", sponsor=office.user("ada", member_of=[GROUP]))[1]
    with pytest.raises(Refusal, match="with other arguments"):
        office.propose(arguments=A1, token=token)


def test_what_is_decided_cannot_be_replaced(office, operation, ask, rest):
    answer = {"question": ask(operation), "text": "Late.", "arguments": A1 | {"amount": "99.00"}}
    office.approve(operation)
    assert rest(f"{operation.id}/answer", **answer)["code"] == "not_replaceable"
    assert "question" not in rest(operation.id) and fresh(operation).digest == operation.digest


def test_an_assistant_that_only_repeated_the_call_sees_nothing_of_the_thread(office, operation, ask, rest):
    office.agent.open_to.add(office.group)
    own, other = (Assistant().connect(office.user(name, member_of=[GROUP])) for name in ("ada", "bora"))
    id = own.call("pay", invoice="B-1").operation["id"]
    question = ask(Operation.objects.get(pk=id))
    for found in (other.call("pay", invoice="B-1"), other.call("get_operation", id=str(id))):
        assert str(found.operation["id"]) == str(id) and "this much" not in str(found.operation)
    with pytest.raises(Refusal, match="not been asked"):
        other.call("answer_question", id=str(id), question=question, text="Because.")
    assert rest(f"{id}/answer", question=question, text="Because.")["code"] == "unknown_operation"
    assert own.call("get_operation", id=str(id)).operation["question"]["id"] == question
    with pytest.raises(Refusal, match="Somebody else"):
        own.call("answer_question", id=str(id), question=question, text="Less.", arguments={"invoice": "B-2"})
    assert "question" not in own.call("answer_question", id=str(id), question=question, text="Because.").operation


def test_notes_with_an_approval_or_an_edit_reach_the_agent_once(office, operation, rest):
    decisions.decide(operation.id, office.manager, operation.digest, approve=True, reason="Next time, ask first")
    assert 'note: "Next time, ask first"' in rest(operation.id)["message"]
    other = office.propose()
    edit = edits.Edit(other.id, office.manager, other.digest, other.plan.arguments | {"amount": "5.00"})
    edits.edit_and_approve(edit, edits.preview(edit).preview_digest, "Half was paid")
    assert [(each["kind"], each["text"]) for each in rest(other.id)["thread"]] == [("note", "Half was paid")]


def test_an_operation_without_a_thread_costs_no_query_for_one(office, operation, django_assert_num_queries):
    caller, done = agents.authenticate(office.token), office.work(office.approve(operation))
    with django_assert_num_queries(0):
        assert "thread" not in for_caller(done, caller)


def test_only_an_approver_asks_and_only_somebody_who_can_see_it(office, operation, ask):
    with pytest.raises(Refusal, match="not among the people"):
        questions.ask(operation.id, office.clerk, str(office.manager.actor), "Well?")
    with pytest.raises(Refusal, match="Choose whom"):
        ask(operation, to=str(office.user("outsider").actor))
    question = ask(operation, to=str(office.operator.actor))
    assert ask(operation, to=str(office.operator.actor)) == question
    with pytest.raises(Refusal, match="not been asked"):
        answers.answer_as_user(operation.id, office.clerk, question, "Not mine to say.")


def test_the_consoles_own_rules_cannot_be_asked(office, operation, ask):
    User.objects.filter(pk=office.clerk.pk).update(username="renewal rules")  # the requester and the sponsor
    for to in (f"agent:{office.agent.pk}", str(office.clerk.actor)):
        with pytest.raises(Refusal, match="Choose whom"):
            ask(operation, to=to)


@pytest.fixture
def marked(office, billing):
    class Marked(Pay):
        class Arguments(pydantic.BaseModel):
            invoice: str
            payee: Annotated[str, Personal]
            pin: Annotated[str, Secret]

    tool_registry.register(Marked((step(),), risk="medium"))
    return office.propose(arguments=A1 | {"payee": "Zeynep Karaca", "pin": "first-secret-value"})


def test_a_replaced_secret_stays_out_of_all_that_is_written_later(office, marked, ask, rest):
    answer = {"question": ask(marked), "text": "It is no longer first-secret-value."}
    for _ in range(2):
        assert "code" not in rest(f"{marked.id}/answer", **answer, arguments=A1 | BETTER)
    rest(f"{marked.id}/answer", **answer | {"text": "Again: first-secret-value."})
    office.reject(fresh(marked), "Who gave you first-secret-value?")
    written = [masking.shown(each, reveal=True) for each in Entry.objects.filter(operation=marked.id)]
    assert "Again" in str(written) and "secret-value" not in str(written)


def test_the_page_masks_a_value_that_a_question_named_before_it_was_an_argument(office, marked, ask, rest, client):
    question = ask(marked, "Should it not go to Selin Demirci?")
    rest(f"{marked.id}/answer", question=question, text="Yes.", arguments=A1 | BETTER)
    for user, sees in (office.operator, False), (office.manager, True):
        client.force_login(user)
        page = client.get(marked.get_absolute_url()).text
        assert ("Should it not go to" in page, "Demirci" in page) == (True, sees)


def test_a_thread_is_masked_and_erased(office, marked, ask, rest):
    operation, question = marked, ask(marked, "Who is Zeynep Karaca?")
    text = "Not Zeynep Karaca but Selin Demirci, with second-secret-value for first-secret-value."
    assert rest(f"{operation.id}/answer", question=question, text=text, arguments=A1 | BETTER)["thread"]
    stored = Entry.objects.filter(operation=operation.id).values_list("details", flat=True)
    assert "Who is" in str(list(stored))
    assert not any(each in " ".join(stored.all()) for each in ("Karaca", "Demirci", "secret-value"))
    office.reject(fresh(operation))
    with Change() as change:
        erase(change, COMMAND_LINE, Scope(operations=[operation.id]), "erasure.requested")
    assert "Who is" not in str(list(stored.all())) and "thread" not in rest(operation.id)
