import io
import threading
from uuid import UUID

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from audit import checkpoint_files, entries, keys, merkle, sealing, tree
from audit.erase import erase_details
from audit.models import Entry, Head
from audit.signed_notes import Checkpoint, Signer, Verifier
from audit.tree import Tampered
from audit.verify import log_checks
from opsconsole import config
from opsconsole.monitoring import audit_checks
from opsconsole.people.models import Notification
from opsconsole.people.notifications.mail import mail_gathered
from opsconsole.store.change import Change
from opsconsole.store.fields import new_id
from tests.office import at_once, later

pytestmark = pytest.mark.usefixtures("transactional_db")

FORGE = """INSERT INTO audit_entry (id, at, transaction, action, outcome, actor, leaf, mac)
VALUES (%s, now(), %s, 'approval.approved', 'done', 'user:1', '{}', 'é')"""


def write(count=1, action="thing.done", details=None, **place):
    with Change() as change:
        return [entries.record(change, entries.WORKER, action, details=details, **place).id for _ in range(count)]


def as_superuser(sql, *parameters):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")
        cursor.execute(sql, parameters)


def audit(*arguments):
    call_command("audit", *map(str, arguments), stdout=(out := io.StringIO()))
    return out.getvalue()


def assert_found(words):
    """By beat, and by the command."""
    log_checks.verify_slice()
    assert log_checks.verdict().problem
    with pytest.raises(CommandError, match=words):
        audit("verify")


@pytest.fixture
def log():
    ids = []
    for _ in range(2):
        ids += write(5)
        sealing.seal()
    return ids


@pytest.mark.parametrize(
    "edit",
    [
        *("action = 'other'", "outcome = 'other'", "actor = 'user:1'", "agent = 1", "transaction = id"),
        *("at = at + '1 microsecond'", "at = 'infinity'", "operation = id, position = 1", "mac = ''"),
        *("details = '{}'", "details = NULL", "details = NULL, salt = NULL"),
        "salt = salt || left(details, 1), details = substr(details, 2)",
        "action = 'thing.other', leaf = replace(leaf, 'thing.done', 'thing.other')",
    ],
)
def test_an_edit_is_named(log, edit):
    as_superuser(f"UPDATE audit_entry SET {edit} WHERE id IN (%s, %s)", log[6], log[8])
    assert_found(f"Entry {log[6]}, at leaf 6")


def test_a_deletion_is_named(log):
    as_superuser("DELETE FROM audit_entry WHERE id = %s", log[3])
    assert_found(f"Entry {log[3]}, at leaf 3, was removed")


def test_a_reordering_is_named_even_with_the_hashes_moved_too(log):
    order = [log[index] for index in (5, 6, 8, 7, 9)]
    hashes = b"".join(merkle.leaf_hash(Entry.objects.get(id=id).leaf.encode()) for id in order)
    as_superuser("UPDATE audit_batch SET entries = %s, hashes = %s WHERE start = 5", order, hashes)
    assert_found(f"Entry {log[8]}, at leaf 7, is not what was sealed there")


def test_an_inserted_entry_is_named(log):
    as_superuser(FORGE, forged := new_id(), forged)
    assert_found(f"Entry {forged}, which is not sealed, was forged")


def test_an_entry_that_is_sealed_again_is_named(log):
    as_superuser("INSERT INTO audit_pending (entries) VALUES (%s)", [log[2]])
    sealing.seal()
    assert_found(f"Entry {log[2]} is in the log twice")


def test_an_entry_taken_out_of_the_queue_is_named(log):
    [entry] = write()
    as_superuser("DELETE FROM audit_pending")
    assert_found(f"Entry {entry} is neither sealed nor queued")


def test_an_entry_removed_before_sealing_is_named(log):
    as_superuser("DELETE FROM audit_entry WHERE id = %s", entry := write()[0])
    sealing.seal()
    assert_found(f"Entry {entry}, which is not sealed, was removed")


def test_a_gap_in_an_operation_is_named(log):
    operation = new_id()
    _, second, third = (write(operation=operation, position=position)[0] for position in (1, 2, 3))
    as_superuser("DELETE FROM audit_entry WHERE id = %s", second)
    as_superuser("DELETE FROM audit_pending WHERE entries = %s", [second])
    sealing.seal()
    assert_found(f"Entry {third} follows a gap: position 2")


@pytest.mark.parametrize("other", ["sha256(hash)", "''"])
def test_a_changed_node_is_found(other):
    write(300)
    sealing.seal()
    as_superuser(f"UPDATE audit_node SET hash = {other}")
    assert_found("node over")


def test_beat_finds_an_inserted_entry_of_the_far_future_in_a_growing_log(log, monkeypatch):
    monkeypatch.setattr(log_checks, "SLICE", 4)
    as_superuser(FORGE, log_checks.LAST_ID, log_checks.LAST_ID)
    for _ in range(3):
        log_checks.verify_slice()
        write(10)
    assert str(log_checks.LAST_ID) in log_checks.verdict().problem


def test_a_verification_that_breaks_raises_the_alarm(log):
    as_superuser("INSERT INTO audit_pending (entries, refused) VALUES ('{}', true)")
    with pytest.raises(IndexError):
        audit_checks.verify()
    assert "Verifying stopped" in log_checks.verdict().problem


def cut_tail():
    """Add three entries, and put the database back as it was. Returns the checkpoint that had them."""
    head, ids = Head.objects.get(), write(3)
    note = audit("checkpoint")
    as_superuser("DELETE FROM audit_entry WHERE id = ANY(%s)", ids)
    as_superuser("DELETE FROM audit_batch WHERE start = 10")
    as_superuser("UPDATE audit_head SET note = %s, frontier = %s", head.note, head.frontier)
    return note


def test_a_cut_tail_is_found_also_after_the_log_has_grown_again(log):
    cut_tail()
    assert_found("The entries from leaf 10 on were removed")
    write(4)
    sealing.seal()
    assert_found("The first 13 entries are not those of the checkpoint in .*contradicted")


def test_a_cut_tail_is_found_with_a_checkpoint_kept_elsewhere(log, settings, tmp_path):
    (elsewhere := tmp_path / "elsewhere").write_text(cut_tail(), "utf-16", newline="\r\n")
    (settings.CHECKPOINTS / checkpoint_files.LATEST).unlink()
    assert "10 sealed entries" in audit("verify")
    with pytest.raises(CommandError, match="The entries from leaf 10 on were removed"):
        audit("verify", "--checkpoint", elsewhere)


def test_a_file_that_is_no_checkpoint_of_this_log_raises_no_alarm(log, tmp_path):
    (tmp_path / "other").write_text(Checkpoint.signed(Signer("other", bytes(32)), 1, bytes(32)).note, "utf-8")
    for name in ("other", "absent"):
        with pytest.raises(CommandError, match=name):
            audit("verify", "--checkpoint", tmp_path / name)
    assert not log_checks.verdict().problem


@pytest.mark.parametrize("from_genuine_entries", [True, False])
def test_a_log_rebuilt_without_the_keys_is_named(log, monkeypatch, from_genuine_entries):
    as_superuser("DELETE FROM audit_batch; DELETE FROM audit_head")
    as_superuser("DELETE FROM audit_entry WHERE id = ANY(%s)", log[:1] if from_genuine_entries else log)
    with monkeypatch.context() as intruder:
        real = config.key
        intruder.setattr(config, "key", lambda purpose: bytes(32) if "audit-" in purpose else real(purpose))
        intruder.setattr(keys, "signer", lambda generation: Signer("intruder", bytes(32)))
        intruder.setattr(sealing, "save_checkpoint", lambda: None)
        if from_genuine_entries:
            as_superuser("INSERT INTO audit_pending (entries) VALUES (%s)", rebuilt := log[1:])
        else:
            intruder.setattr(entries, "authenticator", lambda: lambda leaf: "0" * 64)
            rebuilt = write(10)
        assert sealing.seal() == len(rebuilt)
    assert_found(f"Entry {rebuilt[0]}, at leaf 0")


def test_erased_details_verify_only_on_the_word_of_a_genuine_erasure(log):
    [erasure] = write(action="audit.erased", details={"entries": [log[1]]})
    Entry.objects.filter(id=log[1]).update(details=None, salt=None)
    assert log_checks.verify().size == 10
    Entry.objects.filter(id=log[2]).update(details=None, salt=None)
    with pytest.raises(Tampered, match=f"{log[2]}, at leaf 2, lost its details"):
        log_checks.verify()
    as_superuser("UPDATE audit_entry SET details = %s WHERE id = %s", f'{{"entries":["{log[1]}","{log[2]}"]}}', erasure)
    with pytest.raises(Tampered, match=f"{log[1]}, at leaf 1, lost its details"):
        log_checks.verify()


def test_a_forged_entry_alerts_admins_once_and_the_rest_is_sealed(office, client, mail):
    admin = office.user("audit-admin", roles=["admin"])
    client.force_login(admin)
    audit_checks.verify()
    assert "Verified on" in client.get("/", follow=True).text
    before = sealing.checkpoint().size
    write(2)
    with connection.cursor() as cursor:
        cursor.execute(FORGE, [forged := new_id(), forged])
    write(2)
    for duty in (audit_checks.seal, audit_checks.alert_admins, audit_checks.verify, audit_checks.alert_admins):
        duty()
    assert tree.latest().size == before + 4
    assert Notification.objects.filter(user=admin, kind="audit").count() == 1
    assert f"Entry {forged} was forged" in client.get("/", follow=True).text
    mail_gathered()
    office.work()
    assert ["The audit log does not verify" in str(each) for each in mail.messages] == [True]


def test_beat_covers_a_large_log_in_slices_and_again_after_a_rest(log, monkeypatch):
    monkeypatch.setattr(log_checks, "SLICE", 4)
    for passed in (0, 0, 10):
        log_checks.verify_slice()
        assert log_checks.verdict().passed_size == passed
    as_superuser("UPDATE audit_entry SET actor = 'user:1' WHERE id = %s", log[9])
    with later(minutes=6):
        for _ in range(3):
            log_checks.verify_slice()
    assert str(log[9]) in log_checks.verdict().problem


def test_sixteen_writers_and_sealers_on_an_empty_log_make_one_tree():
    def work():
        for _ in range(4):
            write(2)
            sealing.seal()

    assert at_once(*[work] * 16) == [None] * 16
    sealing.checkpoint()
    assert log_checks.verify().size == 128 and not log_checks.verdict().failed_at


def test_an_entry_that_commits_after_a_later_one_is_sealed_and_holds_nothing_up(log):
    written, sealed = threading.Event(), threading.Event()

    def slow():
        with transaction.atomic():
            write()
            written.set()
            assert sealed.wait(30)

    def quick():
        assert written.wait(30)
        write()
        assert sealing.checkpoint().size == 11
        sealed.set()

    assert at_once(slow, quick) == [None, None]
    assert sealing.checkpoint().size == log_checks.verify().size == 12


def test_a_sealer_that_dies_before_its_commit_loses_nothing(log):
    write(3)
    with pytest.raises(KeyboardInterrupt), transaction.atomic():
        sealing.seal()
        raise KeyboardInterrupt
    assert log_checks.verify().size == 10
    assert sealing.checkpoint().size == log_checks.verify().size == 13


def test_old_checkpoints_and_proofs_verify_after_the_key_is_rotated(log, tmp_path):
    old_key, old_note = audit("key"), audit("checkpoint")
    new_key = audit("key", "--rotate")
    assert new_key != old_key and audit("key", "--all") == new_key + old_key
    assert Checkpoint.opened(audit("checkpoint"), [Verifier.parse(new_key)]).size == 11
    old, leaf = Checkpoint.opened(old_note, [Verifier.parse(old_key)]), Entry.objects.get(id=log[4]).leaf
    frontier = merkle.Frontier(4, tree.hashes_over(0, 4))
    frontier.push(merkle.leaf_hash(leaf.encode()))
    assert tree.leads_to(frontier, old)
    (tmp_path / "old").write_text(old_note, "utf-8")
    assert "11 sealed entries" in audit("verify", "--checkpoint", tmp_path / "old")


def test_each_new_checkpoint_goes_to_the_destination_once(office, billing, receiver, settings):
    settings.CHECKPOINT_DESTINATION, notes = "billing", []
    for _ in range(2):
        write()
        notes.append(sealing.checkpoint().note.encode())
        for _ in range(2):
            audit_checks.send_checkpoint()
            office.work()
    assert [request.body for request in receiver.requests] == notes


def test_an_erasure_verifies_although_an_id_ends_like_an_iban(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(entries, "new_id", lambda: UUID("01a3aa4a-195f-7f8d-be74-767527131b42"))
        ids = write()
    with Change() as change:
        erase_details(change, entries.WORKER, ids)
    sealing.checkpoint()
    assert log_checks.verify().size == 2
