from datetime import timedelta
from uuid import uuid4

import pytest
from django.urls import reverse
from django.utils import timezone
from standardwebhooks import WebhookVerificationError

from audit.entries import COMMAND_LINE
from audit.models import Entry
from opsconsole.events import replay
from opsconsole.events.models import Replay, Subscription
from outbox.models import Destination, Message
from tests.events.subscribing import LIFE, types, verified
from tests.office import PASSWORD
from tests.receiver import answer


def test_a_replayed_event_is_the_same_event(office, subscribe, receiver):
    subscribe()
    operation = office.work(office.approve(office.propose()))
    assert replay.replay_operation(Subscription.objects.get(), operation.id, COMMAND_LINE) == 3
    office.work()
    assert [each.body for each in receiver.requests[3:]] == [each.body for each in receiver.requests[:3]]
    assert Entry.objects.get(action="events.replayed").facts["events"] == 3


@pytest.mark.parametrize("by_period", [False, True])
def test_a_given_up_event_arrives_on_replay_with_those_behind_it(office, subscribe, receiver, by_period):
    subscribe()
    Destination.objects.filter(name="events-ledger").update(max_attempts=1)
    receiver.script("/ledger", answer(400))
    operation = office.work(office.approve(office.propose()))
    assert not receiver.effects
    if by_period:
        replay.replay_period(Subscription.objects.get(), operation.created_at, None, COMMAND_LINE)
    else:
        assert replay.replay_operation(Subscription.objects.get(), operation.id, COMMAND_LINE) == 3
    office.work(), office.work()
    assert types(verified(receiver.effects)) == LIFE


def test_a_period_is_replayed_in_batches_no_faster_than_it_is_delivered(office, subscribe, receiver, monkeypatch):
    monkeypatch.setattr(replay, "BATCH", 2), monkeypatch.setattr(replay, "BACKLOG", 2)
    before, across = office.approve(office.propose()), office.propose()
    since = timezone.now()
    office.approve(across)
    within = [office.approve(office.propose()) for _ in range(4)]
    until = timezone.now()
    after = office.propose()
    subscribe()
    replay.replay_period(Subscription.objects.get(), since, until, COMMAND_LINE)
    assert [replay.advance() for _ in range(3)] == [1, 1, 0]
    assert Message.objects.filter(topic="event").count() == 8
    office.work(), office.work()
    events = verified(receiver.requests)
    assert [types(events, each) for each in (before, across, *within, after)] == [[], LIFE[1:], *[LIFE] * 4, []]
    assert Entry.objects.get(action="events.replayed").facts["events"] == 14
    assert not Replay.objects.exists()


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ({}, "Give either"),
        ({"operation": "12"}, "valid UUID"),
        ({"operation": uuid4()}, "no such operation"),
        ({"operation": uuid4(), "since": "2020-01-01T00:00"}, "Give either"),
        ({"since": "2999-01-01T00:00"}, "must begin in the past"),
        ({"since": "0001-01-01T00:00"}, "no earlier than"),
    ],
)
def test_a_wrong_replay_is_explained(office, subscribe, client, form, said):
    subscribe()
    client.force_login(office.user("admin", roles=["admin"]))
    assert said in client.post(reverse("admin:replay_events", args=["ledger"]), form, follow=True).text
    assert not Replay.objects.exists()


def test_an_auditor_reads_but_neither_replays_nor_rotates(office, subscribe, client):
    subscribe()
    client.force_login(office.user("auditor", roles=["auditor"]))
    page = client.get(reverse("admin:events_subscription_change", args=["ledger"])).text
    assert "Events waiting: 0" in page and "Rotate" not in page
    for view in ("replay_events", "rotate_secret", "stop_replays"):
        assert client.post(reverse(f"admin:{view}", args=["ledger"])).status_code == 403


def test_an_admin_subscribes_replays_and_rotates_in_a_browser(office, subscribe, receiver, live_server, page):
    office.user("admin", roles=["admin"])
    operation = office.approve(office.propose())
    page.goto(live_server.url + reverse("admin:events_subscription_add"))
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    page.fill("[name=name]", "main_ledger")
    page.locator("[name=max_length]").wait_for(state="hidden")
    page.fill("[name=url]", f"{receiver.url}/events")
    page.check("[name=allow_private]")
    page.check("[name=tools][value=pay]")
    page.click("[name=_save]")
    secret = page.inner_text("#secret")
    page.get_by_role("link", name="Back to the subscription").click()
    page.fill("[name=operation]", str(operation.id))
    assert page.locator("[name=kind] option").count() == 1
    assert secret not in page.content()
    page.get_by_role("button", name="Replay", exact=True).click()
    page.get_by_text("Events queued again: 3.").wait_for()
    office.work()
    assert types(verified(receiver.requests, secret)) == LIFE

    page.fill("[name=since]", f"{timezone.now() - timedelta(days=2):%Y-%m-%dT%H:%M}")
    page.get_by_role("button", name="Replay", exact=True).click()
    page.get_by_role("button", name="Stop replaying").wait_for()
    page.get_by_role("button", name="Stop replaying").click()
    page.get_by_text("Replaying has stopped").wait_for()
    assert not Replay.objects.exists()

    page.get_by_role("button", name="Rotate the secret").click()
    page.check("[name=leaked]")
    page.get_by_role("button", name="Yes, do it").click()
    rotated = page.inner_text("#secret")
    office.work(office.propose())
    assert types(verified(receiver.requests[3:], rotated)) == LIFE[:1]
    with pytest.raises(WebhookVerificationError):
        verified(receiver.requests[3:], secret)
