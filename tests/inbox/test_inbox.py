import base64
import json
import threading
from datetime import timedelta
from importlib import import_module
from uuid import uuid4

import pytest
from django.apps import apps
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.test import Client
from django.utils import timezone
from standardwebhooks import Webhook

from audit.entries import COMMAND_LINE
from audit.models import Entry
from opsconsole.inbox import content, handling
from opsconsole.inbox.models import Receipt, Source
from opsconsole.launcher.locks import wait_until
from opsconsole.operations import pauses
from opsconsole.operations.agent_view import for_agent
from opsconsole.operations.control import cancellation, takeover
from opsconsole.operations.steps import calls
from opsconsole.retention import legal_holds
from opsconsole.tools import Conflict, Http
from outbox.models import Message
from tests.erasure import NAME, SURNAME, erase, lines_with, signed_in
from tests.office import at_once, fresh, later, step
from tests.receiver import answer, drop, hang

SECRET = "whsec_" + base64.b64encode(b"a" * 32).decode()
OTHER_SECRET = "whsec_" + base64.b64encode(b"b" * 32).decode()


@pytest.fixture(autouse=True)
def source(billing, tmp_path, monkeypatch):
    monkeypatch.setenv("BANK_SECRET", SECRET)
    (path := tmp_path / "setup.toml").write_text(
        '[[sources]]\nname = "bank"\ndestination = "billing"\nsecret_env = "BANK_SECRET"'
    )
    call_command("apply", path)


def post(body, id=None, source="bank", secret=SECRET, age=0):
    id, at = id or uuid4().hex, timezone.now() - timedelta(seconds=age)
    text = body if isinstance(body, str) else json.dumps(body)
    headers = {"webhook-id": id, "webhook-timestamp": str(int(at.timestamp()))}
    headers["webhook-signature"] = Webhook(secret).sign(id, at, text)
    return Client().post(f"/api/v1/inbox/{source}", text, content_type="application/json", headers=headers)


def report(operation, what, leg="charge", **data):
    data["key"] = calls.key_of(operation, leg)
    assert post({"type": f"step.{what}", "timestamp": timezone.now().isoformat(), "data": data}).status_code == 200


def lost(office, receiver, *more, applied, recovery="human"):
    office.destination(receiver.url, backoff_seconds=3600)
    office.offer(step(recovery=recovery, undo="resend"), *more)
    receiver.script("/charge", drop(apply=applied))
    return office.work(office.propose())


def test_twenty_copies_at_once_are_stored_and_handled_once(office, monkeypatch):
    monkeypatch.setitem(handling.handlers, "group", lambda change, inbound: Group.objects.create(name=uuid4().hex))
    answers = at_once(*[lambda: post({"type": "group"}, id="one")] * 20)
    assert sorted(each.json()["repeat"] for each in answers) == [False] + [True] * 19
    office.work()
    assert post({"type": "group"}, id="one").json() == {"repeat": True}
    office.work()
    assert Group.objects.count() == 2 and Receipt.objects.get().done_at and not Message.objects.exists()


def test_what_is_refused_leaves_no_trace(office, monkeypatch):
    entries, body = Entry.objects.count(), {"type": "x"}
    unsigned = Client().post("/api/v1/inbox/bank", body, content_type="application/json")
    refused = [unsigned, post(body, secret=OTHER_SECRET), post(body, age=400), post(body, age=-400)]
    assert {each.status_code for each in (*refused, post(body, source="nobody"), post(body, id="a\0"))} == {401}
    assert [post(each).status_code for each in ("{", "[]", '{"type": "\\u0000"}', "x" * 70_000)] == [400, 422, 422, 413]
    monkeypatch.delenv("BANK_SECRET")
    assert post(body).status_code == 503
    assert (Entry.objects.count(), Receipt.objects.count(), Message.objects.count()) == (entries, 0, 0)


def test_a_poison_message_writes_nothing_and_can_be_read_retried_and_dropped(office, client, monkeypatch):
    def broken(change, inbound):
        Group.objects.create(name="Half done")
        raise KeyError

    monkeypatch.setitem(handling.handlers, "broken", broken)
    post({"type": "broken"}, id="first")
    post({"type": "strange", "data": "<b>hello</b>"}, id="second")
    office.work_for(hours=12)
    assert not Group.objects.filter(name="Half done").exists() and not Receipt.objects.exclude(done_at=None).exists()
    client.force_login(office.operator)
    page = client.get("/takeover/").text
    assert "A message from bank could not be handled" in page and "&lt;b&gt;hello" in page and "KeyError" in page
    monkeypatch.setitem(handling.handlers, "broken", lambda change, inbound: Group.objects.create(name="Done"))
    for letter in takeover.dead_letters():
        takeover.resolve_dead_letter(letter.id, office.operator, "Mended", retry="KeyError" in letter.error)
    office.work()
    assert Group.objects.filter(name="Done").exists() and not Message.objects.exists()


def test_an_admin_stores_a_secret_encrypted(office, client):
    client.force_login(office.user("admin", roles=["admin"]))
    form = {"name": "shop", "is_active": "on", "secret": "whsec_short"}
    assert "at least 24" in client.post("/admin/inbox/source/add/", form).text
    assert client.post("/admin/inbox/source/add/", form | {"secret": OTHER_SECRET}).status_code == 302
    kept = [Source.objects.get(pk="shop").encrypted_secret, client.get("/admin/inbox/source/shop/change/").text]
    assert OTHER_SECRET[6:] not in str([*kept, *Entry.objects.values_list("details")])
    assert post({"type": "x"}, source="shop", secret=OTHER_SECRET).status_code == 200


def test_applied_settles_a_step_by_the_key_that_was_sent(office, receiver):
    operation = lost(office, receiver, step("book"), applied=True)
    assert calls.key_of(operation, "charge") in str(dict(receiver.requests[0].headers))
    report(operation, "applied", reply={"id": 7})
    operation = office.work(operation)
    assert (operation.state, operation.alert, operation.result["charge"]) == ("completed", "", {"id": 7})
    assert len(receiver.requests) == 2


@pytest.mark.parametrize(("recovery", "state", "effects"), [("human", "failed", 0), ("lookup", "completed", 1)])
def test_not_applied_is_sent_again_unless_only_a_person_may_say_so(office, receiver, recovery, state, effects):
    operation = lost(office, receiver, applied=False, recovery=recovery)
    report(operation, "not_applied")
    assert (office.work_for(operation, hours=2, rounds=2).state, len(receiver.effects)) == (state, effects)


@pytest.mark.parametrize(("denied", "alert"), [(True, ""), (False, "charge")])
def test_applied_after_a_resend_alerts_if_both_calls_may_have_landed(office, receiver, denied, alert):
    operation = lost(office, receiver, applied=False, recovery="lookup" if denied else "human")
    office.destination(receiver.url, backoff_seconds=0)
    report(operation, "not_applied") if denied else office.resolve(operation, "send_again")
    assert office.work(operation).state == "completed"
    report(operation, "applied")
    assert office.work(operation).alert == alert


def test_a_report_waits_for_the_calls_own_answer(office, receiver):
    office.offer(step())
    receiver.script("/charge", hang(release := threading.Event(), apply=True))
    operation = office.propose()
    office.dispatcher.turn()
    report(operation, "applied")
    stored = Message.objects.get(topic="inbox")
    waiting = Message.objects.filter(pk=stored.pk, due_at__gt=stored.due_at)
    wait_until(lambda: (office.dispatcher.turn(), waiting.exists())[1], 10)
    assert waiting.exists() and fresh(operation).state == "processing"
    release.set()
    operation = office.work_for(operation, seconds=5, rounds=2)
    assert (operation.state, operation.alert, len(receiver.requests)) == ("completed", "", 1)
    assert Receipt.objects.get().done_at


@pytest.mark.parametrize(
    ("verdict", "what", "state", "alert"),
    [
        ("happened", "applied", "completed", ""),
        ("happened", "not_applied", "completed", "charge"),
        ("send_again", "applied", "completed", "charge"),
        ("abandon", "applied", "abandoned", "charge"),
        ("compensate", "applied", "compensated", ""),
    ],
)
def test_after_a_person_has_decided(office, receiver, verdict, what, state, alert):
    operation = lost(office, receiver, applied=True)
    office.resolve(operation, verdict)
    office.work_for(minutes=5, rounds=1)
    report(operation, what)
    operation = office.work(operation)
    assert (operation.state, operation.alert, operation in takeover.queue()) == (state, alert, bool(alert))


def test_applied_cancels_a_resend_that_has_not_left(office, receiver):
    operation = lost(office, receiver, applied=True)
    with later(minutes=1):
        office.resolve(operation, "send_again")
    report(operation, "applied")
    assert (office.work_for(operation, minutes=5, rounds=2).state, len(receiver.requests)) == ("completed", 1)


def test_a_denial_that_may_be_about_an_earlier_call_settles_nothing(office, receiver):
    operation = lost(office, receiver, applied=False)
    receiver.script("/charge", drop(apply=False))
    office.resolve(operation, "send_again")
    office.work()
    report(operation, "not_applied")
    assert office.work(operation).state == "needs_human"
    with later(minutes=6):
        report(operation, "not_applied")
        assert office.work(operation).state == "failed"


@pytest.mark.parametrize(
    ("status", "what", "alert"), [(200, "applied", ""), (200, "not_applied", "charge"), (422, "applied", "charge")]
)
def test_a_report_on_a_step_that_was_never_uncertain(office, receiver, status, what, alert):
    office.offer(step())
    receiver.script("/charge", answer(status))
    before = office.work(office.propose())
    report(before, what)
    after = office.work(before)
    assert (after.state, after.alert, takeover.dead_letters().count()) == (before.state, alert, 0)


def test_a_cancellation_that_waited_for_the_outcome_goes_ahead(office, receiver):
    operation = lost(office, receiver, step("book"), applied=True, recovery="resend")
    assert cancellation.cancel(operation.id, office.clerk.actor).state == "needs_human"
    report(operation, "applied")
    assert office.work(operation).state == "compensated"
    assert [each.path for each in receiver.requests] == ["/charge", "/undo-charge"]


def test_another_destinations_step_and_an_unknown_key_are_refused(office, receiver):
    office.destination(receiver.url, name="ledger")
    office.offer(step(destination="ledger"))
    receiver.script("/charge", drop(apply=False))
    operation = office.work(office.propose())
    report(operation, "applied")
    report(operation, "applied", leg="nothing")
    assert office.work(operation).state == "needs_human"
    assert sorted(each.error[:12] for each in takeover.dead_letters()) == ["No step has ", "This step wa"]


def test_a_message_is_stored_encrypted_and_an_erasure_finds_a_name_in_it(office):
    post({"type": "strange", "data": {"payee": NAME}}, id=SURNAME)
    post({"type": "strange", "data": {"payee": "Somebody else"}})
    office.work()
    assert lines_with(SURNAME) == [] and NAME in signed_in(office.operator).get("/takeover/").text
    hold = legal_holds.place(COMMAND_LINE, "text", "payee", "Dispute")
    with pytest.raises(Conflict, match="legal hold"):
        erase("text", NAME)
    legal_holds.release(COMMAND_LINE, hold.pk)
    erase("text", NAME)
    page = signed_in(office.operator).get("/takeover/").text
    assert NAME not in page and "Somebody else" in page


def test_the_migration_encrypts_what_the_first_release_stored(office, monkeypatch):
    heard = []
    monkeypatch.setitem(handling.handlers, "paid", lambda change, inbound: heard.append((inbound.id, inbound.body)))
    post(body := {"type": "paid", "payee": NAME}, id="one")
    Message.objects.update(payload=content.opened(Message.objects.get().payload))
    assert lines_with(SURNAME)
    import_module("opsconsole.inbox.migrations.0003_encrypt_messages").encrypt(apps, None)
    assert lines_with(SURNAME) == []
    office.work()
    assert heard == [("one", body)]


@pytest.mark.parametrize(("what", "alert"), [("applied", ""), ("not_applied", "charge")])
def test_a_report_on_an_erased_operation_is_heard_and_not_kept(office, what, alert):
    office.offer(step())
    paid = office.work(office.propose(arguments={"invoice": NAME}))
    garbled = {"type": "step.applied", "timestamp": "?", "data": {"key": calls.key_of(paid, "charge"), "reply": NAME}}
    post(garbled)
    office.work()
    assert takeover.dead_letters().count() == 1
    erase("operation", paid.id)
    post(garbled)
    report(paid, what, reply={"payee": NAME})

    assert office.work(paid).alert == alert
    assert not Message.objects.filter(topic="inbox").exists() and lines_with(SURNAME) == []
    assert "bank reported that" in signed_in(office.operator).get(paid.get_absolute_url()).text


def test_messages_wait_while_their_source_is_paused(office, monkeypatch):
    monkeypatch.setitem(handling.handlers, "paid", lambda change, inbound: None)
    pauses.pause(office.operator, "destination", "inbox-bank", "It sends nonsense")
    post({"type": "paid"})
    office.work()
    assert not Receipt.objects.get().done_at
    pauses.resume(office.operator, "destination", "inbox-bank")
    office.work()
    assert Receipt.objects.get().done_at


def test_the_values_in_a_report_reach_the_next_step_exactly(office, receiver):
    book = step("book", request=Http("/book/{result.charge.id}/{result.charge.fee}"))
    key = calls.key_of(operation := lost(office, receiver, book, applied=True), "charge")
    reply = '{"id": 1234567890123456789, "fee": 10.10}'
    assert post(f'{{"type": "step.applied", "data": {{"key": "{key}", "reply": {reply}}}}}').status_code == 200
    assert (office.work(operation).state, receiver.effects[1].path) == ("completed", "/book/1234567890123456789/10.10")


def test_a_report_turns_accepted_into_done(office, receiver):
    office.offer(step())
    receiver.script("/charge", answer(202))
    operation = office.work(office.propose())
    assert "has accepted" in for_agent(operation)["message"]
    report(operation, "applied")
    assert for_agent(office.work(operation))["message"].startswith("Done.")
