import shutil
import stat
from contextlib import contextmanager
from datetime import timedelta

import msgspec
import psycopg
import pytest
import requests
from django.db import transaction
from django.test import TestCase
from django.utils import timezone

from approvals.models import Delegation
from audit.entries import COMMAND_LINE
from audit.models import Entry
from audit.verify import log_checks
from opsconsole.backup import archive, journal, journal_replay
from opsconsole.launcher import LaunchError
from opsconsole.launcher.demo import with_database
from opsconsole.launcher.locks import wait_until
from opsconsole.operations import agents
from opsconsole.operations.control import restore_mode, takeover
from opsconsole.operations.control.cancellation import cancel
from opsconsole.operations.models import Agent, Operation, Token
from opsconsole.operations.steps.calls import key_of
from opsconsole.people.auth import account_audit, oidc_identities, totp
from opsconsole.people.models import User
from opsconsole.retention import legal_holds
from opsconsole.retention.models import Hold, Retention
from opsconsole.retention.prune import prune
from opsconsole.retention.purge import purge
from opsconsole.store import cache
from opsconsole.store.change import Change
from tests.finance import applied, finance_file
from tests.office import fresh, later, step
from tests.stack import PATIENCE, Stack


def manifest():
    return archive.Manifest(1, timezone.now(), "s" * 32, {}, [], "/nowhere", "/nowhere")


@pytest.fixture
def restore(office, monkeypatch, tmp_path):
    """Begins recovery on the database as it stands."""
    monkeypatch.setenv("OPSCONSOLE_JOURNAL", str(tmp_path))
    backup = manifest()
    journal.keep()
    return lambda: journal_replay.begin_restore_mode(backup, journal.directory())


@contextmanager
def forgotten_by_the_database():
    """What is done inside reaches the journal as it would on a commit, and is then rolled back."""
    with transaction.atomic():
        with TestCase.captureOnCommitCallbacks(execute=True):
            yield
        transaction.set_rollback(True)


def send_behind_its_back(receiver, operation, name):
    requests.post(f"{receiver.url}/{name}", headers={"Idempotency-Key": key_of(operation, name)}, timeout=60)


def test_later_steps_of_an_operation_at_the_gate_are_reconciled_too(office, billing, receiver, restore):
    office.offer(step(recovery="lookup"), step("book", "lookup"), step("tell"), risk="medium")
    operation = office.propose()
    for name in ("charge", "book", "tell"):
        send_behind_its_back(receiver, operation, name)
    restore()
    assert office.work(office.approve(operation)).reason == "paused"
    restore_mode.end(COMMAND_LINE, "Checked")
    operation = office.work_for(operation, minutes=5)
    assert (operation.state, operation.progress.current, len(receiver.effects)) == ("needs_human", "tell", 3)


def test_a_step_that_was_never_sent_is_sent_once_recovery_ends(office, billing, receiver, restore):
    office.offer(step(recovery="lookup"))
    office.work(office.propose())  # proves the look-up
    operation = office.propose()
    restore()
    assert office.work(operation).state == "uncertain" and len(receiver.effects) == 1
    restore_mode.end(COMMAND_LINE, "Checked")
    assert office.work_for(operation, minutes=50).state == "completed" and len(receiver.effects) == 2


def test_rejecting_what_was_open_at_the_backup_alerts_operators(office, billing, restore):
    office.offer(step(), risk="medium")
    operation = office.propose()
    restore()
    assert fresh(office.reject(operation)).alert == "charge"


def test_rejecting_an_undo_that_was_open_at_the_backup_alerts_operators(office, billing, restore):
    office.offer(step(undo="resend"))
    undo = office.propose("undo_operation", {"operation": str(office.work(office.propose()).id), "reason": "Wrong"})
    restore()
    office.reject(undo)
    assert list(takeover.queue()) == [undo]


def test_a_repeat_of_what_expired_unreconciled_is_looked_up_first(office, billing, receiver, restore):
    office.offer(step(recovery="lookup"), risk="medium", business_key=("invoice",))
    first = office.propose(arguments={"invoice": "A"})
    send_behind_its_back(receiver, first, "charge")
    restore()
    restore_mode.end(COMMAND_LINE, "Checked")
    with later(days=15):
        assert office.work(first).state == "expired"
        repeat = office.propose(arguments={"invoice": "A"})
        assert (office.work(office.approve(repeat)).state, len(receiver.effects)) == ("completed", 1)
    assert repeat.reason == "suspected_duplicate"


def test_a_proposal_that_came_to_nothing_does_not_change_the_next_ones_keys(office, billing):
    office.offer(step(), risk="medium", business_key=("invoice",))
    first = cancel(office.propose(arguments={"invoice": "A"}).id, COMMAND_LINE)
    second = office.propose(arguments={"invoice": "A"})
    assert second.id != first.id and second.seed == first.seed


def test_erasures_and_revocations_are_replayed_even_on_open_operations(office, billing, restore):
    office.offer(step(), risk="medium", business_key=("invoice",))
    gated, sending = office.propose(), office.approve(office.propose())
    applied('[[users]]\nusername = "operator"\nis_active = false')
    agents.revoke_token(Token.objects.get(), COMMAND_LINE)
    User.objects.update(is_active=True)  # as the backup has them
    Token.objects.update(revoked_at=None)
    scope = msgspec.json.encode({"operations": [gated.id, sending.id]})
    (journal.directory() / "erasures" / str(gated.id)).write_bytes(scope)
    assert restore() == (0, 1, 2)
    assert [(each.state, each.erased) for each in Operation.objects.all()] == [("abandoned", True)] * 2
    assert agents.authenticate(office.token) is None and not User.objects.get(username="operator").is_active
    log_checks.verify()


def test_access_that_was_withdrawn_since_the_backup_stays_withdrawn(office, restore):
    today = timezone.now().date()
    away = {"manager": office.manager, "delegate": office.clerk, "first_day": today, "last_day": today + timedelta(9)}
    Delegation.objects.create(name="away", **away)
    office.agent.acts_for.add(office.operator)
    with forgotten_by_the_database():
        applied(f"""
            delegations = [{{ name = "away", last_day = {today} }}]
            agents = [{{ name = "contract-agent", tools = ["create_task", "send_notice"], acts_for = [] }}]
            users = [{{ username = "operator", roles = ["auditor"], email = "new@example.com" }}]""")
        applied('users = [{ username = "legal-manager", manages = [], member_of = [] }]')
    assert restore() == (0, 0, 4)
    operator, manager, agent = User.objects.get(username="operator"), office.manager, Agent.objects.get()
    assert (operator.roles, operator.email) == (["auditor"], "new@example.com")
    assert not manager.manages.exists() and not manager.groups.exists() and office.clerk.groups.exists()
    assert (agent.is_active, agent.tools, agent.acts_for.count(), agent.groups.count()) == (True, ["create_task"], 0, 1)
    assert not Delegation.objects.get().is_active
    assert Entry.objects.get(action="agent.changed").facts["after"] == {"tools": ["create_task"], "acts_for": []}


def new_password(change, user):
    user.set_password("another long password")
    user.save()
    account_audit.password_changed(change, user, user.actor)


@pytest.mark.parametrize(
    "act",
    [
        new_password,
        totp.renew_codes,
        lambda change, user: totp.passes(change, user, "abcd-0123"),
        lambda change, user: totp.remove(change, user, COMMAND_LINE),
        lambda change, user: oidc_identities.unlink(change, user, COMMAND_LINE),
    ],
)
def test_credentials_are_restored_as_they_last_were(office, restore, act):
    clerk = User.objects.filter(pk=office.clerk.pk)
    credentials = clerk.values_list("password", "totp_secret", "recovery_codes", "sso_subject").get
    codes = [totp._hashed("abcd0123")]
    clerk.update(totp_secret=totp.new_secret(), recovery_codes=codes, sso_subject="issuer:subject")
    backed_up = credentials()
    with forgotten_by_the_database(), Change() as change:
        act(change, clerk.get())
        last = credentials()
    assert credentials() == backed_up != last
    restore()
    assert credentials() == last
    written = b"".join(each.read_bytes() for each in journal.directory().rglob("*") if each.is_file())
    assert last[0].encode() not in written and b"legal-clerk" not in written
    assert not Entry.objects.filter(details__contains=last[0]).exists()


def test_a_journal_that_is_old_or_damaged_is_refused(office, restore):
    with pytest.raises(LaunchError, match="older than this backup"):
        journal_replay.begin_restore_mode(manifest(), journal.directory())
    (journal.directory() / "snapshot").write_bytes(b"")
    with pytest.raises(LaunchError, match="damaged"):
        restore()


def test_the_first_releases_journal_opens(office, restore):
    applied('rules = [{ name = "Nothing", then = "deny" }]')
    folder = journal.directory()
    fields = msgspec.structs.asdict(journal.snapshot(folder))
    del fields["restrictions"]
    (folder / "snapshot").write_bytes(journal._cipher().encrypt(msgspec.json.encode(fields), None))
    shutil.rmtree(folder / "recent")
    restore()
    restore_mode.end(COMMAND_LINE, "Checked")
    assert [rule["is_active"] for rule in journal.snapshot(folder).restrictions.rules] == [True]


def test_holds_and_longer_retention_outlast_a_restore(office, restore):
    office.offer()
    applied("retention = { low_months = 6, medium_months = 12, high_months = 12 }")
    with forgotten_by_the_database():
        legal_holds.place(COMMAND_LINE, "subject", "C-1", "Dispute")
        legal_holds.place(COMMAND_LINE, "operation", str(office.propose().id), "Of an operation that is forgotten")
        applied("retention = { low_months = 24, medium_months = 6, high_months = 0 }")
    restore()
    assert list(Hold.objects.values_list("target", "reason")) == [("C-1", "Dispute")]
    assert Retention.objects.values_list("low_months", "medium_months", "high_months").get() == (24, 12, 0)


def test_nothing_is_purged_in_recovery_since_a_hold_may_be_forgotten(office, restore):
    office.offer()
    office.propose()
    applied("[retention]\nlow_months = 6")
    restore()
    with later(days=200):
        cache.refresh()
        assert purge() == prune() == 0
        restore_mode.end(COMMAND_LINE, "Checked")
        cache.refresh()
        assert purge() == 1


def test_only_an_admin_ends_recovery(office, billing, client, restore):
    restore()
    office.offer(step())
    operation = office.propose()
    client.force_login(office.manager)
    page = client.get(operation.get_absolute_url()).text
    assert "In recovery after a restore" in page and "would not remember" in page
    client.force_login(office.operator)
    assert client.post("/recovery/", {"reason": "Checked"}).status_code == 403
    client.force_login(office.user("admin", roles=["admin"]))
    assert str(operation.id) in client.get("/recovery/").text
    assert "In recovery after" not in client.post("/recovery/", {"reason": "Checked"}, follow=True).text
    assert office.propose().state == "processing"


APPROVE = """
from opsconsole.operations import models
from opsconsole.operations.gate import decisions
from opsconsole.people.models import User
for each in models.Operation.objects.filter(state="awaiting_approval"):
    decisions.decide(each.id, User.objects.get(username="finance-manager"), each.digest, approve=True)
"""


def completed(stack):
    with psycopg.connect(stack.database_url) as database:
        return database.execute("SELECT count(*) FROM operations_operation WHERE state = 'completed'").fetchone()[0]


@pytest.mark.slow
def test_a_payment_open_at_the_backup_and_one_proposed_after_it_are_each_paid_once(tmp_path, receiver):
    def pay(stack, invoice, key):
        body = {"tool": "pay_invoice", "arguments": {"invoice": invoice, "amount": "10.00"}}
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": key}
        return requests.post(f"{stack.url}/api/v1/operations", json=body, headers=headers, timeout=60)

    file, old, new = tmp_path / "backup", Stack(tmp_path / "old"), Stack(tmp_path / "new")
    (tmp_path / "setup.toml").write_text(finance_file(receiver.url))
    with old:
        old.run("apply", tmp_path / "setup.toml")
        token = old.run("token", "billing-agent")
        pay(old, "open", "first").raise_for_status()
        old.run("backup", file)
        pay(old, "after", "second").raise_for_status()
        old.run("shell", "-c", APPROVE)
        assert wait_until(lambda: completed(old) == 2, PATIENCE)
        old.run("audit", "checkpoint")  # all this can be over before the first sweep
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "is not empty" in old.call("restore", file).stderr
    assert "--without-journal" in new.call("restore", file, "--journal", tmp_path).stderr and not new.home.exists()

    new.run("restore", file)
    with new:
        assert "would not remember" in pay(new, "after", "another key").text
        new.run("shell", "-c", APPROVE)
        assert completed(new) == 0
        new.run("recovery", "end", "--reason", "The old one has stopped")
        assert wait_until(lambda: completed(new) == 2, PATIENCE)
        assert sorted(each.json["invoice"] for each in receiver.effects) == ["after", "open"]
        new.run("audit", "verify")
        with psycopg.connect(new.database_url, autocommit=True) as database:
            (said,) = database.execute("SELECT details FROM audit_entry WHERE action = 'recovery.started'").fetchone()
            database.execute("CREATE DATABASE external")
        assert msgspec.json.decode(said)["left_behind"] == (old.home / "checkpoints/latest.checkpoint").read_text()

        urls = {"DATABASE_URL": new.application_url, "OPSCONSOLE_OWNER_DATABASE_URL": new.database_url}
        external = {name: with_database(url, "external") for name, url in urls.items()}
        external["REDIS_URL"] = new.redis_url
        third = Stack(tmp_path / "third", env=external)
        assert "is not empty" in third.call("restore", file, env=urls).stderr
        with psycopg.connect(external["OPSCONSOLE_OWNER_DATABASE_URL"]) as database:  # as a killed restore leaves it
            database.execute("CREATE TABLE unfinished_restore (format text); CREATE TABLE audit_entry ()")
        assert "has not finished" in Stack(tmp_path / "other", env=external).call("recovery").stderr
        assert "every token was revoked" in third.run("restore", file, "--without-journal")
        third.run("backup", file)
        with psycopg.connect(external["DATABASE_URL"]) as database, pytest.raises(psycopg.errors.InsufficientPrivilege):
            database.execute("DELETE FROM django_migrations")
