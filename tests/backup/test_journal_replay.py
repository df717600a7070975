"""The database goes back in time, and the journal does not. The receiver drops no repeats."""

import os
from unittest.mock import patch

import pytest
from django.db import connection

from audit.entries import COMMAND_LINE
from audit.verify import log_checks
from opsconsole.backup import journal
from opsconsole.gateway.models import Declaration
from opsconsole.launcher import LaunchError, journal_folder
from opsconsole.operations import agent_view, agents, pauses, tool_registry
from opsconsole.operations.control import restore_mode, takeover
from opsconsole.operations.control.cancellation import cancel
from opsconsole.operations.gate import edits
from opsconsole.operations.intake.propose import batcher
from opsconsole.operations.journal import journal_log, lost_calls
from opsconsole.operations.models import Cap, Forgotten, Operation, Pause, Restore, Rule, Token
from opsconsole.operations.proposals import read_proposal
from opsconsole.operations.steps import calls, receiver_reports
from opsconsole.people.models import Notification
from opsconsole.retention.purge import purge
from opsconsole.store import cache
from opsconsole.store.change import Change
from opsconsole.tools import Forbidden
from tests.backup.copy import Backup
from tests.finance import applied, finance_file
from tests.office import fresh, later, step
from tests.receiver import answer

A = {"invoice": "A"}


@pytest.fixture(params=["restore", "fail_over"])
def go_back(request, office):
    """Puts a backup back, in one way or the other, and ends the recovery that must have begun."""

    def go_back(backup):
        getattr(backup, request.param)()
        assert in_recovery()
        restore_mode.end(COMMAND_LINE, "Checked")

    return go_back


def in_recovery():
    cache.refresh()
    return lost_calls.current_restore() is not None


def files():
    return {path: path.read_bytes() for path in journal.directory().rglob("*") if path.is_file()}


def said(operation):
    return agent_view.for_agent(fresh(operation))["message"]


def undo(office, operation):
    return office.propose("undo_operation", {"operation": str(operation.id), "reason": "Wrong"})


@pytest.mark.parametrize(
    ("recovery", "business_key", "key", "state"),
    [
        ("lookup", ("invoice",), "another", "completed"),
        ("lookup", (), "first", "completed"),
        ("lookup", (), "another", "needs_human"),  # its step has another key, so a look-up would not find it
        ("human", ("invoice",), "first", "needs_human"),
    ],
)
def test_a_forgotten_payment_is_unknown(office, billing, receiver, go_back, recovery, business_key, key, state):
    office.offer(step(recovery=recovery), business_key=business_key)
    office.work(office.propose())  # proves the look-up
    backup = Backup()
    office.work(office.propose(arguments=A, key="first"))
    go_back(backup)
    assert office.work_for(office.propose(arguments=A, key=key), minutes=50).state == state
    assert len(receiver.effects) == 2
    assert office.work(office.propose()).state == "completed"


def test_a_batch_of_proposals_leaves_a_forgotten_one_out(office, billing, go_back):
    office.offer(step())
    office.work(office.propose())
    backup = Backup()
    office.work(office.propose(arguments=A))
    go_back(backup)
    caller = agents.authenticate(office.token)
    asked = [(caller, read_proposal(each, {"tool": "pay", "arguments": {"invoice": each}})) for each in "AB"]
    assert [answer is None for answer in batcher.share(asked)] == [True, False]


def test_finding_a_payment_of_another_amount_does_not_count_as_done(office, billing, receiver, go_back):
    office.offer(step(recovery="lookup"), business_key=("invoice",))
    backup = Backup()
    office.work(office.propose(arguments=A))
    go_back(backup)
    assert office.work(office.propose(arguments=A | {"amount": "99.00"})).state == "needs_human"


def test_a_payment_that_was_made_and_undone_is_sent_under_a_new_key(office, billing, receiver, go_back):
    receiver.dedupe = True
    office.offer(step(recovery="resend", undo="resend"), business_key=("invoice",))
    backup = Backup()
    office.work(office.approve(undo(office, office.work(office.propose(arguments=A)))))
    go_back(backup)
    again = office.work(office.propose(arguments=A))
    assert "undone since" in said(again)
    assert office.work(office.resolve(again, "send_again")).state == "completed"
    assert [effect.path for effect in receiver.effects] == ["/charge", "/undo-charge", "/charge"]


def test_a_step_that_was_done_at_the_backup_and_undone_since_is_in_doubt(office, billing, receiver, go_back):
    office.offer(step("reserve", undo="human"), step(undo="human"))
    receiver.script("/charge", answer(500))
    operation = office.work(office.propose())
    backup = Backup()
    office.resolve(operation, "compensate")
    assert office.work_for(operation, minutes=5).state == "compensated"
    go_back(backup)
    operation = office.work(operation)
    assert (operation.state, operation.progress.current, operation.leg.fate) == ("needs_human", "reserve", "unknown")


@pytest.mark.parametrize("undo", [None, "human"])
def test_a_payment_that_was_denied_since_the_backup_is_not_called_done(office, billing, go_back, undo):
    office.offer(step(undo=undo), business_key=("invoice",))
    operation = office.work(office.propose(arguments=A))
    backup = Backup()
    office.resolve(operation, "no_effect")
    go_back(backup)
    assert fresh(operation).in_doubt and "Done" not in said(operation)
    assert office.resolve(operation, "no_effect", about="charge").state == "failed"


def test_an_edit_into_a_forgotten_payment_is_not_sent(office, billing, receiver, go_back):
    office.offer(step(), risk="medium", business_key=("invoice",))
    backup = Backup()
    office.work(office.approve(office.propose(arguments=A)))
    go_back(backup)
    other = office.propose()
    edit = edits.Edit(other.id, office.manager, other.digest, A)
    edits.edit_and_approve(edit, edits.preview(edit).preview_digest)
    assert (office.work(other).state, len(receiver.effects)) == ("needs_human", 1)


def test_approval_in_recovery_does_not_send_what_the_journal_knows(office, billing, receiver):
    office.offer(step(), risk="medium", business_key=("invoice",))
    backup = Backup()
    office.work(office.approve(office.propose(arguments=A)))
    backup.restore()
    again = office.approve(office.propose(arguments=A))
    restore_mode.end(COMMAND_LINE, "Checked")
    assert (office.work(again).state, len(receiver.effects)) == ("needs_human", 1)


def test_nobody_is_told_that_nothing_happened(office, billing, client, go_back):
    office.offer(step(), risk="medium", business_key=("invoice",))
    backup = Backup()
    office.work(office.approve(office.propose(arguments=A)))
    go_back(backup)
    again = office.propose(arguments=A)
    client.force_login(office.manager)
    assert "It may have happened already" in client.get(again.get_absolute_url()).text
    assert "may have been carried out" in said(again) and "Nothing has" not in said(again)
    office.reject(again)
    assert "nothing happened" not in said(again) and list(takeover.queue()) == [again]


def test_a_forgotten_refund_is_not_made_again(office, billing, receiver, go_back):
    office.offer(step(undo="human"))
    paid, backup = office.work(office.propose()), Backup()
    office.work(office.approve(undo(office, paid)))
    go_back(backup)
    assert list(takeover.queue()) == [paid] and "may have been undone" in said(paid)
    office.work(office.approve(undo(office, paid)))
    assert (fresh(paid).state, len(receiver.effects)) == ("needs_human", 2)


def test_an_operator_records_a_forgotten_refund(office, billing, go_back):
    office.offer(step(undo="human"))
    paid, backup = office.work(office.propose()), Backup()
    office.work(office.approve(undo(office, paid)))
    go_back(backup)
    assert office.resolve(paid, "took_effect").state == "compensated" and not takeover.queue()


@pytest.mark.parametrize("word", ["correction", "report", "correction that is journalled late"])
def test_a_forgotten_correction_keeps_a_payment_from_being_made_again(office, billing, receiver, go_back, word):
    office.offer(step(), business_key=("invoice",))
    receiver.script("/charge", answer(422, apply=True))
    failed, backup = office.work(office.propose(arguments=A)), Backup()
    if word == "report":
        report = receiver_reports.ReceiverReport("billing", calls.key_of(failed, "charge"), True)
        with Change() as change:
            receiver_reports.hear(change, COMMAND_LINE, report)
    elif word == "correction":
        office.resolve(failed, "took_effect")
    else:
        with patch.object(journal_log, "append", side_effect=OSError):
            office.resolve(failed, "took_effect")
        journal.catch_up()
    go_back(backup)
    assert fresh(failed).in_doubt and "nothing happened" not in said(failed)
    again = office.work(office.propose(arguments=A))
    assert again.state == "awaiting_approval"
    assert office.resolve(failed, "took_effect").state == "completed"
    assert (office.work(again).state, len(receiver.effects)) == ("cancelled", 1)


@pytest.mark.parametrize(
    ("old", "new"), [(("invoice",), ("invoice", "amount")), ((), ("invoice",)), (("invoice",), ())]
)
def test_a_forgotten_payment_is_known_after_its_business_key_changes(office, billing, receiver, go_back, old, new):
    office.offer(step(), business_key=old)
    backup = Backup()
    office.work(office.propose(arguments=A))
    go_back(backup)
    office.offer(step(), business_key=new)
    assert (office.work(office.propose(arguments=A)).state, len(receiver.effects)) == ("needs_human", 1)


def test_what_was_abandoned_is_neither_sent_nor_undone(office, billing, receiver, go_back):
    office.offer(step(undo="resend"))
    receiver.script("/charge", answer(500, apply=True))
    unknown, backup = office.work(office.propose()), Backup()
    office.resolve(unknown, "abandon")
    go_back(backup)
    assert office.work(office.resolve(unknown, "happened")).state == "completed" and len(receiver.requests) == 1


def test_a_forgotten_payment_that_was_refunded_is_left_to_a_person(office, billing, receiver, go_back):
    office.offer(step(recovery="lookup", undo="human"), business_key=("invoice",))
    backup = Backup()
    office.work(office.approve(undo(office, office.work(office.propose(arguments=A)))))
    go_back(backup)
    again = office.work(office.propose(arguments=A))
    assert again.state == "needs_human"
    office.work(office.approve(undo(office, office.resolve(again, "happened"))))
    assert len(receiver.effects) == 2


def test_a_cancellation_and_a_rejection_stand(office, billing, receiver, go_back):
    office.offer(step(recovery="resend"), risk="medium")
    accepted, gated = office.approve(office.propose()), office.propose(arguments=A)
    backup = Backup()
    cancel(accepted.id, COMMAND_LINE)
    office.reject(gated)
    go_back(backup)
    assert (office.work(accepted).state, fresh(gated).state, receiver.requests) == ("cancelled", "rejected", [])
    assert office.propose(arguments=A) == gated and not takeover.queue()


def test_what_was_cancelled_after_a_call_goes_no_further(office, billing, receiver, go_back):
    office.offer(step(recovery="resend"), step("book", "resend", destination="down"))
    office.destination("http://127.0.0.1:1", name="down")
    operation, backup = office.propose(), Backup()
    cancel(office.work(operation).id, COMMAND_LINE)
    go_back(backup)
    assert (office.work(operation).state, fresh(operation).reason) == ("needs_human", "cancelled")
    assert len(receiver.requests) == 1


def test_a_retry_of_a_forgotten_cancelled_payment_goes_to_a_person(office, billing, go_back):
    office.offer(step())
    backup = Backup()
    cancel(office.propose(arguments=A, key="first").id, COMMAND_LINE)
    go_back(backup)
    assert office.propose(arguments=A, key="first").reason == "stopped_before"


def test_a_pause_a_rule_a_cap_and_a_revocation_stand(office, billing, go_back):
    office.offer(step())
    spare = agents.issue_token(office.agent, COMMAND_LINE)
    backup = Backup()
    pauses.pause(office.operator, "destination", "billing", "Fraud")
    agents.revoke_token(Token.objects.latest("pk"), COMMAND_LINE)
    office.add_agent("later")
    applied("""
        rules = [
            { name = "Not A", tools = ["pay"], conditions = [{ argument = "invoice", equals = "A" }], then = "deny" },
            { name = "Of a later agent", agents = ["later"], then = "deny" },
        ]
        caps = [{ name = "Ten", agent = "contract-agent", limit = 10 }]""")
    go_back(backup)
    assert (Pause.objects.get().reason, Cap.objects.get().limit, agents.authenticate(spare)) == ("Fraud", "10", None)
    assert office.work(office.approve(office.propose())).reason == "paused"  # its cap's total is in doubt
    with pytest.raises(Forbidden):
        office.propose(arguments=A)
    assert Restore.objects.get().incomplete == [Rule.objects.get(is_active=False).name]


@pytest.mark.parametrize("cap_is_lost_too", [False, True])
def test_a_daily_cap_is_not_spent_twice(office, billing, receiver, client, go_back, cap_is_lost_too):
    office.offer(step())
    without_cap = Backup()
    applied('caps = [{ name = "One", agent = "contract-agent", tools = ["pay"], limit = 1 }]')
    backup = without_cap if cap_is_lost_too else Backup()
    office.work(office.propose())
    go_back(backup)
    second = office.work(office.propose())
    assert (second.state, second.reason, len(receiver.effects)) == ("awaiting_approval", "cap_in_doubt", 1)
    assert "cannot be sure how much of the agent's daily cap “One” is used" in said(second)
    client.force_login(office.user("admin", roles=["admin"]))
    assert "Not certain" in client.get(f"/admin/operations/cap/{Cap.objects.get().pk}/change/").text
    assert office.work(office.approve(second)).state == "completed"
    with later(days=1):
        assert [office.propose().reason for _ in range(2)] == ["", "over_cap"]


@pytest.mark.parametrize(
    ("change", "stays_on"), [("is_active = false", False), ("approvals = 2", False), ('description = "Pay."', True)]
)
def test_a_tool_whose_change_was_lost_is_switched_off(office, client, go_back, change, stays_on):
    applied(finance_file())
    backup = Backup()
    applied(f'tools = [{{ name = "pay_invoice", {change} }}]')
    pauses.pause(office.operator, "destination", "billing", "So that a failover loses something in every case")
    go_back(backup)
    assert Declaration.objects.get().is_active is stays_on
    cache.refresh()
    assert bool(tool_registry.find("pay_invoice")) is stays_on
    client.force_login(office.operator)
    assert ("pay_invoice" in client.get("/recovery/").text) is not stays_on


def test_a_failover_tells_people_once(office, billing, client):
    office.offer(step())
    backup = Backup()
    office.work(office.propose())
    backup.fail_over()
    office.work()
    connection.close()
    office.work()
    assert [each.user for each in Notification.objects.filter(kind="recovery")] == [office.operator]
    client.force_login(office.operator)
    assert "as after a failover" in client.get("/recovery/").text


def test_a_worker_whose_connection_survives_sends_nothing_again(office, billing, receiver, monkeypatch):
    office.offer(step())
    operation, backup = office.propose(), Backup()
    office.work()
    monkeypatch.setattr(connection, "close", lambda: None)
    backup.fail_over()
    office.dispatcher.drain()
    assert in_recovery() and fresh(operation).state == "needs_human" and len(receiver.effects) == 1


def test_a_crash_a_purge_and_a_failover_that_loses_nothing_start_no_recovery(office, billing):
    office.offer(step())
    applied("[retention]\nlow_months = 6")
    office.work(office.propose())
    segment = max((journal.directory() / "recent").iterdir())
    os.truncate(segment, segment.stat().st_size - 5)  # killed after the commit, while writing
    with later(days=200):
        cache.refresh()
        assert purge() == 1
    Backup().fail_over()
    assert office.work(office.propose()).state == "completed" and not Restore.objects.exists()


def test_a_restored_copy_writes_nothing_until_its_recovery_ends(office, billing):
    office.offer(step(), risk="medium")
    backup = Backup()
    before = files()
    backup.restore()
    rejected = office.reject(office.propose())
    pauses.pause(office.operator, "everything", "", "A rehearsal")
    agents.revoke_token(Token.objects.get(), COMMAND_LINE)
    office.work_for(minutes=5)
    Backup().restore()
    journal_folder.check_writable()
    assert files() == before
    restore_mode.end(COMMAND_LINE, "It was no rehearsal")
    assert journal.snapshot(journal.directory()).restrictions.pauses
    assert any(str(rejected.id).encode() in content for content in files().values())
    log_checks.verify()


def test_what_the_old_installation_sent_after_the_restore_is_known_too(office, billing, receiver):
    office.offer(step())
    old = Backup()
    old.restore()
    again = office.approve(office.propose(arguments=A))
    copy = Backup()
    old.fail_over()
    office.work(office.propose(arguments=A))
    copy.fail_over()
    restore_mode.end(COMMAND_LINE, "The old one has stopped")
    assert (office.work(again).state, len(receiver.effects)) == ("needs_human", 1)


def test_calls_wait_for_a_journal_that_cannot_be_written(office, billing, receiver):
    office.offer(step())
    office.work(office.propose())
    folder = journal.directory()
    away = folder.rename(folder.with_suffix(".away"))
    folder.touch()
    try:
        waiting, cancelled = office.work(office.propose()), cancel(office.propose().id, COMMAND_LINE)
        assert (waiting.state, len(receiver.effects)) == ("waiting", 1) and "journal" in said(waiting)
        with pytest.raises(LaunchError, match="cannot be written"):
            journal_folder.check_writable()
    finally:
        folder.unlink()
        away.rename(folder)
    assert office.work_for(waiting, minutes=2).state == "completed"
    assert any(str(cancelled.id).encode() in content for content in files().values())


def test_a_batch_of_calls_takes_one_fsync_and_leaves_no_argument(office, billing, receiver, monkeypatch):
    office.offer(step(), business_key=("invoice",))
    office.work(office.propose())
    for number in range(5):
        office.propose(arguments={"invoice": f"INV-{number}"})
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(len(receiver.requests)))
    office.dispatcher.drain()
    assert (synced, len(receiver.effects)) == ([1], 6)
    assert not any(b"INV-" in content for content in files().values())


def test_keys_are_pruned_as_they_expire(office, billing, receiver, go_back):
    office.offer(step(), business_key=("invoice",))
    backup = Backup()
    office.work(office.propose(arguments=A, key="first"))
    keys = dict(Operation.objects.get().keys.values_list("kind", "digest"))
    for days, kept in [(3, ["business", "request"]), (32, ["business"])]:
        with later(days=days):
            while journal_log.prune():
                pass
        assert [kind for kind in ("business", "request") if keys[kind].encode() in b"".join(files().values())] == kept
    go_back(backup)
    assert office.work(office.propose(arguments=A)).state == "needs_human" and len(receiver.effects) == 1


def test_a_key_that_has_expired_is_new_again(office, billing, go_back):
    office.offer(step())
    backup = Backup()
    office.work(office.propose(arguments=A))
    go_back(backup)
    with later(days=2):
        assert office.work(office.propose(arguments=A)).state == "completed"
    with later(days=40):
        journal_log.prune()
    assert not Forgotten.objects.exists()


def test_a_damaged_log_is_refused_but_a_line_that_was_cut_short_is_not(office, billing):
    office.offer(step())
    backup = Backup()
    office.work(office.propose())
    segment = max((journal.directory() / "recent").iterdir())
    whole = segment.read_bytes()
    segment.write_bytes(b"?" + whole[1:])
    with pytest.raises(LaunchError, match="damaged"):
        backup.restore()
    segment.write_bytes(whole + b'{"at":')
    backup.restore()
    assert Forgotten.objects.filter(kind="sent").exists()
