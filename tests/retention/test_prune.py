from dataclasses import replace
from uuid import uuid4

import pytest
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from audit.entries import COMMAND_LINE
from opsconsole import tasks
from opsconsole.inbox.models import Receipt
from opsconsole.operations import agents, visibility
from opsconsole.operations.models import Key
from opsconsole.people.models import Notification
from opsconsole.retention import erasure_requests, legal_holds, prune
from outbox.models import Attempt, Message
from tests.office import later, step
from tests.receiver import drop


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(prune, "BATCH", 2)
    monkeypatch.setattr(prune, "walks", [replace(walk, after=None, ended_at=None) for walk in prune.walks])


def prune_after(days):
    with later(days=days):
        while prune.prune():
            pass


def kinds(operation):
    return sorted(operation.keys.values_list("kind", flat=True))


def check(**fields):
    now = timezone.now()
    made = {"message": uuid4(), "number": 1, "started_at": now, "ended_at": now, "outcome": "applied"}
    return Attempt.objects.create(topic="check_tools", destination="billing", **made | fields)


def test_an_expired_key_goes_and_its_business_key_still_stops_a_duplicate(office, billing, receiver):
    office.offer(step(), business_key=("invoice",))
    paid = office.work(office.propose(arguments={"invoice": "A-1"}, key="first"))
    _, token = office.add_agent("second-agent")
    office.propose(arguments={"invoice": "A-1"}, token=token)
    prune_after(29)
    assert kinds(paid) == ["business", "request", "request"]
    prune_after(31)
    assert kinds(paid) == ["business", "request"]
    for each in (office.token, token):
        assert list(visibility.proposed_by(agents.authenticate(each))) == [paid]
    with later(days=31):
        assert office.work(office.propose(arguments={"invoice": "A-1"}, key="first")) == paid
    assert len(receiver.effects) == 1


@pytest.mark.parametrize("erased", [False, True])
def test_a_key_used_again_after_pruning_gives_its_step_a_new_key(office, billing, receiver, erased):
    receiver.dedupe = True
    office.offer(step())
    first = office.work(office.propose(key="monthly"))
    if erased:
        erase(first)
    prune_after(40)
    with later(days=40):
        office.work(office.propose(key="monthly"))
    assert len({effect.key for effect in receiver.effects}) == 2


@pytest.mark.parametrize(("risk", "days", "left"), [("medium", 399, 1), ("medium", 401, 0), ("high", 4000, 1)])
def test_a_key_lasts_as_long_as_its_risk_says(office, billing, risk, days, left):
    office.offer(step(), risk=risk, business_key=("invoice",))
    ended, still_open = office.work(office.approve(office.propose())), office.propose()
    prune_after(days)
    assert (kinds(ended).count("request"), kinds(still_open).count("request")) == (left, 1)


def erase(operation):
    id = str(operation.id)
    erasure_requests.confirm(COMMAND_LINE, "operation", id, erasure_requests.preview("operation", id).code, "Case 12")


def test_routine_and_emptied_attempts_go_and_evidence_stays(office, billing, receiver):
    office.offer(step())
    paid, erased = office.work(office.propose()), office.work(office.propose())
    receiver.script("/charge", drop(apply=True))
    in_doubt = office.work(office.propose())
    erase(erased)
    dead = Message.objects.create(topic="check_tools", created_at=timezone.now(), dead_at=timezone.now())
    of_dead, routine = check(message=dead.id), [check() for _ in range(5)]
    prune_after(29)
    assert Attempt.objects.filter(topic="check_tools").count() == len(routine) + 1
    prune_after(31)
    assert list(Attempt.objects.filter(topic="check_tools")) == [of_dead]
    assert set(Attempt.objects.exclude(subject=None).values_list("subject", flat=True)) == {paid.id, in_doubt.id}


@pytest.mark.parametrize("kind", ["operation", "user", "text"])
def test_a_hold_keeps_its_rows_until_it_is_released(office, billing, kind):
    office.offer(step(), risk="medium", business_key=("invoice",))
    paid = office.work(office.approve(office.propose(arguments={"invoice": "Disputed"})))
    Notification.objects.update(read_at=timezone.now(), mail_at=None, for_digest=False)
    target = {"operation": str(paid.id), "user": "legal-clerk", "text": "Disputed"}[kind]
    hold, _ = legal_holds.place(COMMAND_LINE, kind, target, "Dispute"), check(reply=target)
    rows = [Key.objects.filter(kind="request"), Notification.objects, Attempt.objects.filter(topic="check_tools")]
    prune_after(401)
    assert all(each.exists() for each in rows)
    legal_holds.release(COMMAND_LINE, hold.pk)
    prune_after(403)
    assert not any(each.exists() for each in rows)


def test_the_sweep_prunes_sessions_receipts_and_read_notifications(office):
    now = timezone.now()
    Client().force_login(office.manager)
    for digest, done_at in (("handled", now), ("dead", None)):
        Receipt.objects.create(digest=digest, received_at=now, done_at=done_at)
    for read_at in (now, None):
        Notification.objects.create(user=office.manager, kind="audit", created_at=now, read_at=read_at)
    assert prune.prune in [task.batch for task in tasks.periodic]
    prune_after(0)
    assert (Session.objects.count(), Notification.objects.count(), Receipt.objects.count()) == (1, 2, 2)
    prune_after(399)
    assert (Session.objects.count(), Notification.objects.get().read_at, Receipt.objects.count()) == (0, None, 2)
    prune_after(401)
    assert Receipt.objects.get().digest == "dead"
