"""Erasing somebody who was only told of their colleagues' work."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import transaction
from django.test import TestCase

from audit.entries import COMMAND_LINE
from audit.verify import log_checks
from opsconsole.backup import archive, journal, journal_replay
from opsconsole.legalops.models import Task
from opsconsole.operations.models import Operation
from opsconsole.retention import legal_holds
from opsconsole.store import clock
from opsconsole.tools import Conflict
from outbox.models import Message
from tests.erasure import erase, lines_with, signed_in
from tests.finance import applied
from tests.office import GROUP, fresh

LEAVER = "zorluoglan"
STAYING = ["legal-clerk@example.com", "legal-manager@example.com"]


@pytest.fixture(autouse=True)
def leaver(office, mail, tmp_path):
    end = clock.today() + timedelta(400)
    (path := tmp_path / "register.csv").write_text(f"number,group,end_date,notice_period\nC-1,{GROUP},{end},30 days")
    call_command("import_contracts", path)
    return office.user(LEAVER, member_of=[GROUP])


def task(office, title="Decide on renewal", **said):
    return office.propose("create_task", {"contract": "C-1", "title": title, "group": GROUP, "kind": "other"}, **said)


def change_leaver(setting="is_active = false"):
    applied(f'users = [{{ username = "{LEAVER}", {setting} }}]')


def undo(office, operation):
    return office.propose("undo_operation", {"operation": str(operation.id), "reason": "A mistake"})


def recipients(message):
    return [each.addr_spec for each in message["To"].addresses]


@pytest.mark.parametrize("undo_is_waiting", [False, True])
def test_the_task_stays_open_and_can_still_be_undone(office, mail, undo_is_waiting):
    mail.script("RCPT", "550 No such user", to=f"{LEAVER}@example.com")
    done = office.work(office.approve(task(office)))
    waiting = undo_is_waiting and undo(office, done)
    change_leaver()

    erase("user", LEAVER)

    assert lines_with(LEAVER) == []
    assert Task.objects.values_list("title", "state").get() == ("Decide on renewal", "open")
    page = signed_in(office.manager).get(done.get_absolute_url()).text
    assert "from among its recipients" in page and STAYING[0] in page
    office.work(office.approve(fresh(waiting) if waiting else undo(office, done)))
    [correction] = [each for each in mail.messages if "Withdrawn" in each["Subject"]]
    assert (fresh(done).state, recipients(correction)) == ("compensated", STAYING)
    log_checks.verify()


def test_a_task_at_the_gate_stays_there_and_is_sent_to_the_others(office, mail):
    waiting = task(office)
    change_leaver()
    erase("user", LEAVER)
    assert office.work(office.approve(fresh(waiting))).state == "completed"
    assert [recipients(each) for each in mail.messages if "New task" in each["Subject"]] == [STAYING]
    assert lines_with(LEAVER) == []


def test_a_former_address_goes_too(office):
    change_leaver('email = "maiden.name@example.com"')
    done = office.work(office.approve(task(office)))
    change_leaver('email = "married.name@example.com", is_active = false')
    erase("user", LEAVER)
    assert not fresh(done).erased and lines_with("maiden.name") == []


def test_erasing_an_address_as_a_text_keeps_the_task(office):
    change_leaver('email = "maiden.name@example.com"')
    done = office.work(office.approve(task(office)))
    change_leaver('email = "married.name@example.com"')
    erase("text", "maiden.name")
    assert not fresh(done).erased and lines_with("maiden.name") == []


def test_work_that_is_about_the_leaver_is_erased_whole(office):
    about = task(office, f"Ask {LEAVER}"), task(office, "Other", rationale=f"{LEAVER} wanted it")
    for each in about:
        office.work(office.approve(each))
    change_leaver()
    erase("user", LEAVER)
    assert all(fresh(each).erased for each in about) and lines_with(LEAVER) == []


def test_a_mail_that_is_under_way_and_a_hold_refuse_it(office):
    approved = office.approve(task(office))
    change_leaver()
    with pytest.raises(Conflict, match="still open"):
        erase("user", LEAVER)
    office.work(approved)
    legal_holds.place(COMMAND_LINE, "subject", "C-1", "Dispute")
    with pytest.raises(Conflict, match="legal hold"):
        erase("user", LEAVER)


def test_it_approves_nothing_that_was_changed_behind_its_back(office, mail):
    done = office.work(office.approve(task(office)))
    Operation.objects.update(shown=done.shown.replace("Withdrawn", "Forged"))
    change_leaver()
    erase("user", LEAVER)
    office.work(office.approve(undo(office, done)))
    assert fresh(done).state == "needs_human" and not any("Forged" in each["Subject"] for each in mail.messages)


def test_a_restore_brings_the_name_back_nowhere(office, monkeypatch, tmp_path):
    monkeypatch.setenv("OPSCONSOLE_JOURNAL", str(tmp_path))
    change_leaver(f'manages = ["{GROUP}"]')
    task(office, "Waits")
    office.work()
    sending = office.approve(task(office))
    Message.objects.create(
        topic="notification",
        destination="mail",
        payload={"to": f"{LEAVER}@example.com", "subject": "News", "text": "News"},
        created_at=clock.now(),
        due_at=clock.now(),
    )
    backup = archive.Manifest(1, clock.now(), "s" * 32, {}, [], "/nowhere", "/nowhere")
    journal.keep()
    with transaction.atomic():  # all of this is after the backup
        with TestCase.captureOnCommitCallbacks(execute=True):
            office.dispatcher.drain()
            change_leaver("is_active = false, manages = []")
            erase("user", LEAVER)
        transaction.set_rollback(True)

    journal_replay.begin_restore_mode(backup, journal.directory())

    assert lines_with(LEAVER) == []
    assert not fresh(sending).erased and Task.objects.get().title == "Decide on renewal"
    log_checks.verify()
