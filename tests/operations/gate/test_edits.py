from dataclasses import dataclass

import pytest
from msgspec.structs import replace

from audit.models import Entry
from opsconsole.operations import agent_view, tool_registry
from opsconsole.operations.gate import decisions, edits
from opsconsole.operations.models import Key, Operation, Rule
from opsconsole.tools import Refusal
from tests.office import GROUP, Pay, actions, at_once, fresh, later, step
from tests.operations.gate.editor import edit
from tests.receiver import answer


@pytest.fixture(autouse=True)
def billing(office, receiver):
    office.destination(receiver.url)
    office.offer(step(), risk="medium")


@pytest.fixture
def deputy(office):
    return office.user("legal-deputy", manages=[GROUP])


def refused(function, *args, **kwargs):
    with pytest.raises(Refusal) as caught:
        function(*args, **kwargs)
    return caught.value.code


def over(amount, then, **fields):
    conditions = [{"argument": "amount", "over": amount}]
    return Rule.objects.create(name=f"Over {amount}", conditions=conditions, then=then, **fields)


def test_what_runs_is_the_edit_and_a_retry_is_told_so(office, receiver):
    first = office.propose(arguments={"invoice": "A"}, key="k")
    assert office.work(edit(first, office.manager, amount="7.00")).state == "completed"
    retry = office.ask(arguments={"invoice": "A"}, key="k")
    told = agent_view.for_agent(retry.operation)
    assert (retry.replayed, told["id"], told["arguments"]["amount"]) == (True, first.id, "7.00")
    assert "An approver edited amount" in told["message"]
    assert [each.json for each in receiver.requests] == [{"invoice": "A", "amount": "7.00"}]


def test_an_undo_shows_its_calls_in_words_and_cannot_be_edited(office):
    office.offer(step(undo="resend"))
    done = office.work(office.propose(arguments={"invoice": "A"}))
    undo = office.propose("undo_operation", {"operation": str(done.id), "reason": "Paid twice"})
    assert str(undo.plan.facts[-1].value).splitlines()[1:] == ["amount: 10.00", "invoice: A"]
    assert refused(edit, undo, office.manager, reason="Other") == "not_editable"


def test_a_preview_stores_nothing(office):
    operation = office.propose()
    before = Entry.objects.count(), Key.objects.count(), operation.digest, operation.approval_id
    edits.preview(edits.Edit(operation.id, office.manager, operation.digest, {"invoice": "B"}))
    now = fresh(operation)
    assert (Entry.objects.count(), Key.objects.count(), now.digest, now.approval_id) == before


def test_only_what_was_previewed_can_be_approved(office):
    operation = office.propose()
    wanted = edits.Edit(operation.id, office.manager, operation.digest, {"invoice": "B"})
    seal = edits.preview(wanted).preview_digest
    office.offer(step("other"), risk="medium")
    assert refused(edits.edit_and_approve, wanted, seal) == "preview_outdated"
    assert (fresh(operation).digest, actions(operation)[-1]) == (operation.digest, "decision.refused")


def test_an_edit_voids_earlier_approvals(office, deputy):
    office.offer(step(), risk="medium", approvals=2)
    operation = office.approve(office.propose(), deputy)
    edited = edit(operation, office.manager, amount="7.00")
    assert edited.state == "awaiting_approval"
    assert refused(office.approve, operation, deputy) == "changed"
    assert office.approve(edited, deputy).state == "processing"


@pytest.mark.parametrize(("proposed", "edited"), [("500", "600"), ("500", "5"), ("5", "500")])
def test_whoever_edits_high_risk_is_not_its_only_approver(office, deputy, proposed, edited):
    over("100", "high")
    operation = edit(office.propose(arguments={"invoice": "A", "amount": proposed}), office.manager, amount=edited)
    assert (operation.state, operation.risk) == ("awaiting_approval", "high")
    assert refused(office.approve, operation) == "already_approved"
    office.offer(step(), risk="medium", version="2")  # asking afresh must not forget the edit
    assert refused(office.approve, operation) == "changed"
    assert office.approve(fresh(operation)).state == "awaiting_approval"
    assert office.approve(fresh(operation), deputy).state == "processing"


def test_an_edit_is_validated_and_judged_again(office):
    over("100", "deny")
    operation = office.propose()
    assert refused(edit, operation, office.manager, amount="101") == "policy_denied"
    assert refused(edit, operation, office.manager, amount=1) == "invalid_arguments"
    assert refused(edit, operation, office.manager) == "nothing_edited"
    assert refused(edit, operation, office.clerk, amount="1") == "not_an_approver"


def test_an_edit_cannot_move_it_out_of_the_editors_hands(office):
    @dataclass
    class Routed(Pay):
        def plan(self, call):
            return replace(super().plan(call), group={"A": GROUP, "B": "Finance", "C": ""}[call.arguments["invoice"]])

    tool_registry.register(Routed(risk="medium"))
    operation = office.propose(arguments={"invoice": "A"})
    assert [refused(edit, operation, office.manager, invoice=each) for each in "BC"] == ["beyond_editor"] * 2


def test_an_edit_takes_its_new_business_key_and_frees_the_old_one_after_a_day(office):
    office.offer(step(), risk="medium", business_key=("invoice",))
    first, _other = (office.propose(arguments={"invoice": each}) for each in "AB")
    assert refused(edit, first, office.manager, invoice="B") == "business_key_taken"
    edit(first, office.manager, invoice="C")
    assert [office.propose(arguments={"invoice": each}).id for each in "AC"] == [first.id] * 2
    assert refused(office.propose, arguments={"invoice": "C", "amount": "1"}) == "business_key_taken"
    with later(hours=25):
        assert office.propose(arguments={"invoice": "A"}).seed not in (first.seed, fresh(first).seed)
        assert office.propose(arguments={"invoice": "C"}).id == first.id


def test_the_key_that_an_edit_left_does_not_say_that_other_work_is_done(office):
    office.offer(step(), risk="medium", business_key=("invoice",))
    edit(office.propose(arguments={"invoice": "A"}), office.manager, invoice="B")
    assert office.propose(arguments={"invoice": "A", "amount": "1"}).reason == "suspected_duplicate"


@pytest.fixture
def colleague(office):
    """The token of another requester's agent."""
    return office.add_agent("other", sponsor=office.user("ada", member_of=[GROUP]))[1]


@pytest.mark.parametrize("rejected", [False, True])
def test_an_edit_does_not_answer_another_requester_who_asks_for_the_first_arguments(
    office, deputy, colleague, rejected
):
    office.offer(step(), risk="high", business_key=("invoice",))
    first = edit(office.propose(arguments={"invoice": "A"}), office.manager, invoice="B")
    (office.reject if rejected else office.approve)(first, user=deputy)
    assert office.propose(arguments={"invoice": "B"}, token=colleague) == first
    theirs = office.propose(arguments={"invoice": "A"}, token=colleague)
    assert (theirs.plan.arguments["invoice"], theirs.reason) == ("A", "suspected_duplicate")
    assert theirs.detail == str(first.id)
    assert office.propose(arguments={"invoice": "A"}, token=colleague) == theirs


def test_an_edit_under_the_same_business_key_refuses_another_requester(office, colleague):
    office.offer(step(), risk="medium", business_key=("invoice",))
    first = edit(office.propose(arguments={"invoice": "A"}), office.manager, amount="7.00")
    assert refused(office.propose, arguments={"invoice": "A"}, token=colleague) == "business_key_taken"
    assert office.propose(arguments={"invoice": "A"}) == first


def test_an_edit_answers_whoever_had_asked_for_the_same_before_it(office, colleague):
    office.offer(step(), risk="medium", business_key=("invoice",))
    first = office.propose(arguments={"invoice": "A"})
    assert office.propose(arguments={"invoice": "A"}, token=colleague) == first
    edit(first, office.manager, invoice="B")
    assert office.propose(arguments={"invoice": "A"}, token=colleague) == first


def test_an_edit_adds_its_fingerprint(office):
    first, second = (office.propose(arguments={"invoice": each}) for each in "AB")
    wanted = edits.Edit(first.id, office.manager, first.digest, {"invoice": "B", "amount": "10.00"})
    assert edits.preview(wanted).resembles == str(second.id)
    edit(first, office.manager, invoice="C")
    for invoice in "AC":
        repeat = office.propose(arguments={"invoice": invoice})
        assert (repeat.reason, repeat.detail) == ("suspected_duplicate", str(first.id))


def test_a_rejection_answers_every_version_and_no_edit_gets_round_it(office, deputy):
    office.offer(step(), risk="high", business_key=("invoice",))
    first = office.reject(edit(office.propose(arguments={"invoice": "A"}), office.manager, invoice="B"), user=deputy)
    for invoice in "AB":
        assert "Not this year" in agent_view.for_agent(office.propose(arguments={"invoice": invoice}))["message"]
    assert Operation.objects.count() == 1
    other = office.propose(arguments={"invoice": "C"})
    assert refused(edit, other, office.manager, invoice="A") == "rejected_before"
    decisions.lift_rejection(first.id, deputy)
    assert edit(other, office.manager, invoice="A").plan.arguments["invoice"] == "A"


def test_of_two_edits_and_an_approval_in_one_instant_one_wins(office, deputy):
    operation = office.propose()
    results = at_once(
        lambda: edit(operation, office.manager, amount="1"),
        lambda: edit(operation, deputy, amount="2"),
        lambda: office.approve(operation, deputy),
    )
    (winner,) = (each for each in results if not isinstance(each, Refusal))
    assert office.work(operation).plan.arguments == winner.plan.arguments
    assert actions(operation).count("step.attempted") == 1


def test_the_next_approver_of_an_edit_is_still_told_what_it_repeats(office, receiver):
    office.offer(step(undo="resend"), step("book"), risk="high", business_key=("invoice",))
    receiver.script("/book", answer(422))
    undone = office.work(office.approve(office.propose(arguments={"invoice": "A"})))
    edited = edit(office.propose(arguments={"invoice": "A"}), office.manager, amount="7.00")
    assert (edited.reason, edited.detail) == ("repeats_compensated", str(undone.id))
