"""Putting the record right: what an operator's word does to state, keys and what the agent reads."""

from importlib import import_module

import pytest
from django.db import connection
from django.utils import timezone

from audit.entries import COMMAND_LINE, WORKER
from opsconsole.operations import pauses
from opsconsole.operations.agent_view import for_agent
from opsconsole.operations.control import cancellation, restore_mode, takeover
from opsconsole.operations.models import Key
from opsconsole.operations.steps import calls, receiver_reports
from opsconsole.people.models import Notification
from opsconsole.retention.erase import erase
from opsconsole.retention.erasure_scope import Scope
from opsconsole.retention.prune import Walk, spent_keys
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Forbidden, Http, Invalid, Step
from tests.backup.copy import Backup
from tests.office import actions, fresh, later, step
from tests.receiver import answer, drop

pytestmark = pytest.mark.usefixtures("billing")

A = {"invoice": "A"}


def report(operation, leg="charge", applied=True):
    with Change() as change:
        receiver_reports.hear(
            change, WORKER, receiver_reports.ReceiverReport("billing", calls.key_of(operation, leg), applied)
        )
    return fresh(operation)


def message(operation):
    return for_agent(fresh(operation))["message"]


def invites_a_repeat(operation):
    text = message(operation).lower()
    return "nothing happened" in text or "nothing has happened" in text or "new key" in text


def refused_but_paid(office, receiver, *more, business_key=("invoice",), **options):
    office.offer(step(undo="resend"), *more, business_key=business_key, **options)
    receiver.script("/charge", answer(422, apply=True))
    operation = office.propose(arguments=A)
    operation = office.work(office.approve(operation) if operation.approval_id else operation)
    assert operation.state == "failed" and invites_a_repeat(operation)
    return operation


def undo(office, operation):
    asked = office.propose("undo_operation", {"operation": str(operation.id), "reason": "Paid in error"})
    return office.work(office.approve(asked))


def test_a_payment_that_was_refused_and_made_is_put_right_and_not_made_again(office, receiver):
    operation = report(refused_but_paid(office, receiver))
    assert not invites_a_repeat(operation) and for_agent(operation)["in_doubt"]
    with pytest.raises(Conflict):
        office.resolve(operation, "seen")
    before = actions(operation)

    operation = office.resolve(operation, "took_effect")
    assert actions(operation) == [*before, "takeover.took_effect", "operation.completed"]
    assert message(operation).startswith("Done. An operator has corrected the record: Checked by phone.")
    assert not takeover.queue() and "in_doubt" not in for_agent(operation)
    assert Notification.objects.filter(user=office.clerk, kind="corrected", operation=operation.id).exists()
    assert office.work(office.propose(arguments=A)) == operation and len(receiver.effects) == 1


def test_a_false_report_is_answered_and_the_record_stands(office, receiver):
    operation = office.resolve(report(refused_but_paid(office, receiver)), "no_effect")
    assert (operation.state, operation.reason, fresh(operation).alert) == ("failed", "refused", "")
    assert office.work(office.propose(arguments=A)).state == "completed"


def test_what_was_called_done_and_was_not_can_be_proposed_again_under_another_step_key(office, receiver):
    office.offer(step(), business_key=("invoice",))
    receiver.script("/charge", answer(200, apply=False, body={"id": 7}))
    operation = report(office.work(office.propose(arguments=A)), applied=False)
    assert "Done" not in message(operation)
    operation = office.resolve(operation, "no_effect")
    assert (operation.state, fresh(operation).result, invites_a_repeat(operation)) == ("failed", None, True)
    assert office.work(office.propose(arguments=A)).state == "completed"
    assert len({request.key for request in receiver.requests}) == 2 and len(receiver.effects) == 1


def test_only_an_operator_corrects_with_a_reason_and_a_step_of_the_operation(office, receiver):
    operation = refused_but_paid(office, receiver)
    with pytest.raises(Forbidden):
        office.resolve(operation, "took_effect", office.manager)
    with pytest.raises(Invalid):
        office.resolve(operation, "took_effect", about="book")
    seen = takeover.situation(operation)
    office.resolve(operation, "took_effect")
    with pytest.raises(Conflict):
        takeover.resolve(operation.id, office.operator, takeover.Resolution.NO_EFFECT, "Too late", seen=seen)
    assert fresh(operation).state == "completed"


def test_of_several_steps_only_those_named_are_corrected_and_none_is_sent(office, receiver):
    operation = office.resolve(report(refused_but_paid(office, receiver, step("book"))), "took_effect")
    assert (office.work(operation).state, len(receiver.requests)) == ("abandoned", 1)
    assert "Took effect: charge." in message(operation) and office.propose(arguments=A) == operation
    assert office.resolve(operation, "took_effect", about="book").state == "completed"
    assert office.resolve(operation, "no_effect").state == "failed"


def test_a_corrected_payment_can_be_undone_with_the_answer_that_the_operator_gave(office, receiver):
    refund = step("refund", request=Http("/refunds/{result.charge.id}"))
    office.offer(Step("charge", "billing", Http("/c"), undo=refund))
    receiver.script("/c", answer(422, apply=True))
    operation = office.resolve(office.work(office.propose()), "took_effect", reply='{"id": 7}')
    assert (undo(office, operation).state, receiver.requests[-1].path) == ("completed", "/refunds/7")


def test_a_refund_that_never_arrived_fails_its_undo_and_can_be_asked_for_again(office, receiver):
    office.offer(step(undo="resend"), business_key=("invoice",))
    operation = office.work(office.propose(arguments=A))
    receiver.script("/undo-charge", answer(200, apply=False))
    first = undo(office, operation)
    assert "has been undone" not in message(report(operation, "charge:undo", applied=False))
    assert not message(first).startswith("Done")
    assert (office.resolve(operation, "no_effect").state, fresh(first).state) == ("completed", "failed")
    assert office.propose(arguments=A) == operation
    assert (undo(office, operation).state, fresh(operation).state) == ("completed", "compensated")
    assert [effect.path for effect in receiver.effects] == ["/charge", "/undo-charge"]


def test_an_abandoned_undo_that_did_arrive_completes(office, receiver):
    office.offer(step(undo="human"))
    operation = office.work(office.propose())
    receiver.script("/undo-charge", drop(apply=True))
    asked = undo(office, operation)
    office.resolve(operation, "abandon")
    assert takeover.resolutions_for(fresh(asked)) == []
    assert (office.resolve(operation, "took_effect").state, fresh(asked).state) == ("compensated", "completed")


@pytest.mark.parametrize(("verdict", "state"), [("took_effect", "completed"), ("no_effect", "rejected")])
def test_what_ended_at_the_gate_after_a_restore_is_put_right(office, receiver, verdict, state):
    office.offer(step(), step("book"), risk="medium", business_key=("invoice",))
    operation = office.propose(arguments=A)
    restore_mode.doubt_open(COMMAND_LINE, timezone.now())
    assert not invites_a_repeat(operation)
    assert not invites_a_repeat(office.reject(operation))
    assert (office.resolve(operation, verdict).state, list(restore_mode.in_doubt())) == (state, [])
    assert (office.work(office.propose(arguments=A)), receiver.requests) == (operation, [])


def test_after_a_restore_a_word_on_one_step_leaves_the_others_in_doubt(office):
    office.offer(step(), step("book"), risk="medium")
    operation = office.propose()
    restore_mode.doubt_open(COMMAND_LINE, timezone.now())
    operation = office.resolve(office.reject(operation), "no_effect", about="book")
    assert (operation.state, operation.fate_of("charge")) == ("abandoned", "unknown")


def test_an_undo_that_a_restore_forgot_compensates_its_original(office, receiver):
    office.offer(step(undo="resend"))
    operation = office.work(office.propose())
    asked = office.propose("undo_operation", {"operation": str(operation.id), "reason": "Paid in error"})
    restore_mode.doubt_open(COMMAND_LINE, timezone.now())
    office.resolve(office.reject(asked), "took_effect")
    assert (fresh(asked).state, office.work(operation).state, len(receiver.requests)) == ("completed", "compensated", 1)


def test_an_undo_that_only_the_journal_remembers_is_put_right_step_by_step(office):
    office.offer(step(undo="resend"), step("book", undo="resend"))
    operation, backup = office.work(office.propose()), Backup()
    undo(office, operation)
    backup.restore()
    assert office.resolve(operation, "took_effect").state == "abandoned"
    assert office.resolve(operation, "took_effect", about="charge:undo").state == "compensated"


@pytest.mark.parametrize("business_key", [(), ("invoice",)])
def test_a_successor_at_the_gate_becomes_a_suspected_duplicate(office, receiver, business_key):
    operation = refused_but_paid(office, receiver, risk="medium", business_key=business_key)
    successor = office.propose(arguments=A)
    report(operation)
    assert (fresh(successor).reason, fresh(successor).detail) == ("suspected_duplicate", str(operation.id))
    office.resolve(operation, "took_effect")
    assert fresh(successor).state == ("cancelled" if business_key else "awaiting_approval")
    assert f"{operation.id}. That operation has completed" in message(successor) and not invites_a_repeat(successor)


@pytest.mark.parametrize(("verdict", "state"), [(None, "needs_human"), ("no_effect", "completed")])
def test_a_successor_that_is_about_to_be_sent_waits_for_a_person(office, receiver, verdict, state):
    operation = refused_but_paid(office, receiver)
    successor = office.propose(arguments=A)
    report(operation)
    if verdict:
        office.resolve(operation, verdict)
    assert (office.work(successor).state, len(receiver.requests)) == (state, 2 if verdict else 1)
    if not verdict:
        assert office.work(office.resolve(successor, "send_again")).state == "completed"


def test_a_successor_that_waits_out_a_pause_returns_to_the_gate(office, receiver):
    operation = refused_but_paid(office, receiver)
    pauses.pause(office.operator, "everything", "", "Month end")
    successor = office.propose(arguments=A)
    report(operation)
    pauses.resume(office.operator, "everything", "")
    assert (office.work(successor).reason, len(receiver.requests)) == ("suspected_duplicate", 1)


@pytest.mark.parametrize("undone", [0, 1])
def test_of_two_that_were_paid_the_one_that_is_not_undone_keeps_the_business_key(office, receiver, undone):
    both = [refused_but_paid(office, receiver), office.work(office.propose(arguments=A))]
    assert not invites_a_repeat(both[0])
    office.resolve(both[0], "took_effect")
    assert f"{both[1].id}. That operation has completed" in message(both[0])
    undo(office, both.pop(undone))
    assert [office.propose(arguments=A)] == both


@pytest.mark.parametrize("answered", [False, True])
def test_a_business_key_that_came_while_it_counted_as_failed_covers_it_too(office, receiver, answered):
    operation = refused_but_paid(office, receiver, business_key=())
    office.offer(step(), business_key=("invoice",))
    office.work(office.propose())
    office.resolve(operation, "took_effect") if answered else report(operation)
    repeat = office.propose(arguments=A)
    assert repeat == operation if answered else repeat.progress.repeats == operation.id


def test_an_operator_confirms_what_a_receiver_had_only_accepted(office, receiver):
    office.offer(step())
    receiver.script("/charge", answer(202))
    operation, duplicate = office.work(office.propose(arguments=A)), office.propose(arguments=A)
    assert "its receiver accepted it" in message(duplicate)
    office.resolve(operation, "took_effect")
    assert "it took effect" in message(duplicate)


@pytest.mark.parametrize(("verdict", "state"), [("took_effect", "abandoned"), ("no_effect", "failed")])
def test_an_erased_operation_is_put_right_without_keeping_the_reason(office, receiver, verdict, state):
    operation = refused_but_paid(office, receiver)
    with Change() as change:
        erase(change, COMMAND_LINE, Scope(operations=[operation.id]))
    assert not invites_a_repeat(report(operation))
    assert (office.resolve(operation, verdict).state, list(takeover.queue())) == (state, [])
    assert "by phone" not in message(operation)
    assert (office.propose(arguments=A) == operation) == (verdict == "took_effect")


def test_an_upgrade_finds_the_original_of_a_duplicate_that_had_ended(office):
    office.offer(step())
    original = office.work(office.propose(arguments=A))
    duplicate = office.reject(office.propose(arguments=A))
    with connection.cursor() as cursor:
        cursor.execute("UPDATE operations_operation SET progress = progress - 'repeats'")
        cursor.execute(import_module("opsconsole.operations.migrations.0005_corrections").NAME_ORIGINALS)
    assert (fresh(duplicate).progress.repeats, fresh(original).progress.repeats) == (original.id, None)


def test_a_correction_brings_back_a_key_that_was_pruned(office, receiver):
    operation = refused_but_paid(office, receiver, business_key=())
    with later(days=40):
        Walk(Key, spent_keys, "operation").step(timezone.now())
        office.resolve(operation, "took_effect")
        assert office.propose(arguments=A).reason == "suspected_duplicate"


@pytest.mark.parametrize("ending", ["awaiting_approval", "rejected", "expired", "cancelled", "failed"])
def test_whatever_becomes_of_a_suspected_duplicate_its_agent_reads_of_the_original(office, receiver, ending):
    office.offer(step())
    original, duplicate = office.work(office.propose(arguments=A)), office.propose(arguments=A)
    if ending == "rejected":
        office.reject(duplicate)
    elif ending == "expired":
        office.work_for(rounds=1, days=15)
    elif ending == "cancelled":
        cancellation.cancel(duplicate.id, office.clerk.actor)
    elif ending == "failed":
        receiver.script("/charge", answer(422))
        office.work(office.approve(duplicate))
    assert fresh(duplicate).state == ending and not invites_a_repeat(duplicate)
    assert f"repeat of operation {original.id}. That operation has completed" in message(duplicate)


def test_a_retry_of_a_retry_names_the_one_that_was_paid(office):
    office.offer(step())
    original = office.work(office.propose(arguments=A))
    second, third = office.propose(arguments=A), office.propose(arguments=A)
    cancellation.cancel(second.id, office.clerk.actor)
    assert f"{original.id}. That operation has completed" in message(office.reject(third))


def test_a_duplicate_of_what_came_to_nothing_may_be_proposed_again_unless_another_was_paid(office):
    office.offer(step(), risk="medium")
    original, second, third = (office.propose(arguments=A) for _ in range(3))
    cancellation.cancel(original.id, office.clerk.actor)
    cancellation.cancel(third.id, office.clerk.actor)
    assert not invites_a_repeat(third)
    office.work(office.approve(second))
    assert f"{second.id}. That operation has completed" in message(third)
    office.resolve(second, "no_effect")
    assert invites_a_repeat(third) and f"{original.id}. That operation ended without effect" in message(third)


@pytest.mark.parametrize(
    ("fault", "recovery", "state", "words"),
    [
        (answer(422), "human", "needs_human", "The receiver refused the call"),
        (answer(429, headers={"Retry-After": "600"}), "human", "waiting", "will be tried again"),
        (drop(apply=False), "lookup", "uncertain", "outcome is unknown"),
    ],
)
def test_a_stuck_undo_says_so_and_is_in_the_queue_once(office, receiver, fault, recovery, state, words):
    office.offer(step(undo=recovery))
    operation = office.work(office.propose())
    receiver.script("/undo-charge", fault)
    asked = undo(office, operation)
    assert asked.state == state and words in message(asked)
    with later(hours=2):
        assert list(takeover.queue()) == [operation]
    assert office.work(office.resolve(operation, "send_again")).state == "compensated"
    assert fresh(asked).state == "completed"
