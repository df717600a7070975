import pytest
from django.utils import timezone
from msgspec.structs import replace

from opsconsole.operations.control import cancellation
from opsconsole.operations.intake.propose import propose
from opsconsole.operations.proposals import Proposal
from opsconsole.tools import Conflict, Forbidden, Http, Invalid
from outbox import messages, settlement
from outbox.outcomes import Outcome, Result
from tests.office import GROUP, actions, fresh, later, step
from tests.receiver import answer, drop

pytestmark = pytest.mark.usefixtures("billing")


def paths(receiver):
    return [effect.path for effect in receiver.effects]


def test_finished_steps_are_undone_last_first_and_history_only_grows(office, receiver):
    office.offer(step("a", undo="resend"), step("b", undo="resend"), step("c", undo="resend"))
    receiver.script("/c", answer(422))
    operation = office.work(office.propose())
    assert (operation.state, operation.reason) == ("compensated", "refused")
    assert paths(receiver) == ["/a", "/b", "/undo-b", "/undo-a"]
    assert len({effect.key for effect in receiver.effects}) == 4
    assert actions(operation).count("step.attempted") == 5


def test_an_undos_path_names_the_key_of_the_step_that_it_undoes(office, receiver):
    refund = step("refund", "resend", request=Http("/charge/{key}/refund"))
    office.offer(replace(step(), undo=refund), step("book"))
    receiver.script("/book", answer(422))
    office.work(office.propose())
    charge, undo = receiver.effects
    assert undo.path == f"/charge/{charge.key}/refund" and undo.key != charge.key


@pytest.mark.parametrize("steps", [(step("a"), step("b")), (step("a", undo="resend"), step("b", critical=False))])
def test_a_person_decides_if_something_cannot_be_undone_or_the_step_is_not_critical(office, receiver, steps):
    office.offer(*steps)
    receiver.script("/b", answer(422))
    assert office.work(office.propose()).state == "needs_human"
    assert paths(receiver) == ["/a"]


def test_an_undo_can_be_uncertain_and_is_reconciled_like_any_step(office, receiver):
    office.offer(step("a", undo="lookup"), step("b"))
    receiver.script("/b", answer(422))
    receiver.script("/undo-a", drop(apply=True))
    assert office.work_for(office.propose(), seconds=10).state == "compensated"
    assert paths(receiver) == ["/a", "/undo-a"]


def test_a_refused_undo_goes_to_a_person_who_can_send_it_again(office, receiver):
    office.offer(step("a", undo="resend"), step("b"))
    receiver.script("/b", answer(422))
    receiver.script("/undo-a", answer(400))
    operation = office.work(office.propose())
    assert operation.state == "needs_human"
    assert office.work(office.resolve(operation, "send_again")).state == "compensated"


def test_cancelling_before_any_effect_sends_nothing(office, receiver):
    for risk in ("low", "medium"):
        office.offer(step(), risk=risk)
        operation = cancellation.cancel(office.propose().id, office.clerk.actor)
        assert office.work(operation).state == "cancelled"
    with pytest.raises(Conflict):
        office.approve(operation)
    assert not receiver.requests


def test_cancelling_after_an_effect_compensates(office, receiver):
    office.offer(step("a", undo="resend"), step("b"))
    receiver.script("/b", answer(429, headers={"Retry-After": "600"}))
    operation = office.work(office.propose())
    assert office.work(cancellation.cancel(operation.id, office.clerk.actor)).state == "compensated"
    assert paths(receiver) == ["/a", "/undo-a"]


@pytest.mark.parametrize(
    ("outcome", "state"),
    [(Outcome.APPLIED, "compensated"), (Outcome.NOT_APPLIED, "cancelled"), (Outcome.UNKNOWN, "needs_human")],
)
def test_cancelling_during_a_call_waits_for_its_outcome(office, outcome, state):
    office.offer(step(recovery="resend", undo="resend"))
    operation = office.propose()
    [message] = messages.claim({"billing": 1}, timezone.now())
    assert cancellation.cancel(operation.id, office.clerk.actor).state == "processing"
    settlement.settle([settlement.EndedCall(message, Result(outcome, "seen"))])
    assert office.work(operation).state == state


def test_a_completed_operation_cannot_be_cancelled(office):
    office.offer(step(undo="resend"))
    with pytest.raises(Conflict, match="approved undo"):
        cancellation.cancel(office.work(office.propose()).id, office.clerk.actor)


def undo(office, operation, **options):
    return office.propose("undo_operation", {"operation": str(operation.id), "reason": "Wrong invoice"}, **options)


def test_undoing_a_completed_operation_passes_the_gate(office, receiver):
    office.offer(step(undo="resend"))
    original = office.work(office.propose())
    request = office.work(undo(office, original))
    assert (request.state, request.undoes, paths(receiver)) == ("awaiting_approval", original, ["/charge"])
    assert f"POST {receiver.url}/undo-charge" in request.shown
    assert undo(office, original) == request
    assert office.work(office.approve(request)).state == "completed"
    assert (fresh(original).state, paths(receiver)) == ("compensated", ["/charge", "/undo-charge"])


def test_an_undo_is_not_completed_while_its_compensation_is_not(office, receiver):
    office.offer(step(undo="human"))
    original = office.work(office.propose())
    receiver.script("/undo-charge", drop(apply=False))
    request = office.work(office.approve(undo(office, original)))
    assert (request.state, fresh(original).state) == ("needs_human", "needs_human")
    office.resolve(original, "abandon")
    assert fresh(request).state == "abandoned"


def test_who_asks_in_person_to_undo_high_risk_cannot_approve_it(office):
    office.offer(step(undo="resend"), risk="high")
    original = office.work(office.approve(office.propose()))
    asked = Proposal("k", "undo_operation", {"operation": str(original.id), "reason": "Wrong invoice"})
    request = propose(office.manager, asked).operation
    with pytest.raises(Forbidden):
        office.approve(request)
    with later(minutes=1):
        assert office.work(office.approve(request, office.user("second", manages=[GROUP]))).state == "completed"


def test_what_has_no_undo_or_is_somebody_elses_cannot_be_undone(office):
    office.offer(step())
    original = office.work(office.propose())
    with pytest.raises(Conflict, match="no undo"):
        undo(office, original)
    _, token = office.add_agent("other-agent", sponsor=office.user("other", member_of=["Other"]))
    with pytest.raises(Invalid):
        undo(office, original, token=token)
