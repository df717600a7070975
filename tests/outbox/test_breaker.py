import threading
from itertools import pairwise

import pytest
from django.utils import timezone

from opsconsole.launcher.locks import wait_until
from opsconsole.operations import pauses
from opsconsole.operations.agent_view import for_agent
from opsconsole.operations.models import Operation
from outbox import breaker
from outbox.models import Attempt, Breaker, Destination, Message
from outbox.outcomes import Outcome, Result
from tests.office import at_once, fresh, later, step
from tests.receiver import Receiver, answer, hang


@pytest.fixture
def opened(office, receiver):
    """The receiver is down, and two failures have opened its breaker."""
    destination = office.destination(receiver.url, breaker_failures=2, max_attempts=3, backoff_seconds=0, concurrency=1)
    office.offer(step())
    receiver.stop()
    office.work(office.propose())
    assert Breaker.objects.get().state == "open"
    return destination


def test_while_it_is_open_operations_wait_say_why_and_are_not_sent(office, opened):
    operation = office.work(office.propose())
    assert operation.state == "waiting" and "billing keeps failing" in for_agent(operation)["message"]
    assert office.clerk.notifications.filter(operation=operation.id, kind="waiting").count() == 1
    assert Attempt.objects.count() == 2


def test_a_long_outage_spends_no_attempts_and_the_backlog_completes_by_itself(office, receiver, opened):
    for _ in range(4):
        office.propose()
    office.work_for(hours=2, rounds=20)
    assert 2 < Attempt.objects.count() < 20  # a call is tried now and then, though no safe request is answered
    receiver.start()
    with later(hours=3):
        office.work()
    assert set(Operation.objects.values_list("state", flat=True)) == {"completed"}
    assert (len(receiver.effects), Breaker.objects.count()) == (5, 0)


def test_of_eight_workers_one_probes_and_another_if_that_one_dies(opened):
    def probe():
        return breaker.take_probe(opened, timezone.now())

    assert not probe()
    with later(seconds=31):
        assert sorted(at_once(*[probe] * 8)) == [False] * 7 + [True]
        assert Breaker.objects.get().state == "half_open"
    with later(seconds=45):
        assert not probe()
    with later(seconds=55):
        assert sorted(at_once(*[probe] * 8)) == [False] * 7 + [True]


def test_a_health_path_is_probed_in_place_of_real_work(office, receiver, opened):
    office.destination(receiver.url, health_path="/health")
    receiver.start()
    receiver.health_status = 500
    office.work_for(minutes=2, rounds=3)
    assert {request.path for request in receiver.requests} == {"/health"}
    receiver.health_status = 200
    with later(minutes=3):
        office.work()
    assert Operation.objects.get().state == "completed"


def test_only_failures_in_a_row_open_it(office, receiver):
    office.destination(receiver.url, breaker_failures=2, backoff_seconds=0, concurrency=1)
    office.offer(step())
    receiver.script("/charge", answer(429), answer(422), answer(429), answer(200))
    office.propose()
    office.work(office.propose())
    assert not Breaker.objects.exists() and not Message.objects.exists()


def test_it_stays_open_for_as_long_as_the_destination_asks(office, receiver):
    office.destination(receiver.url, breaker_failures=1)
    office.offer(step())
    receiver.script("/charge", answer(503, headers={"Retry-After": "600"}))
    office.work(office.propose())
    assert office.work_for(office.propose(), seconds=590, rounds=3).state == "waiting"


def test_a_hanging_destination_delays_no_other(office, receiver):
    with Receiver() as slow:
        office.destination(slow.url, "slow", concurrency=2, timeout_seconds=60)
        office.destination(receiver.url)
        released = threading.Event()
        slow.script("/charge", *[hang(released, apply=True)] * 5)
        office.offer(step(destination="slow"))
        for _ in range(5):
            office.propose()
        office.offer(step())
        quick = office.propose()

        def done():
            office.dispatcher.turn()
            return fresh(quick).state == "completed"

        assert wait_until(done, 20)
        assert wait_until(lambda: len(slow.requests) == 2, 20)
        released.set()
        office.work()
        assert len(slow.effects) == 5


def test_what_is_resumed_behind_an_open_breaker_no_longer_says_that_it_is_paused(office, receiver):
    office.destination(receiver.url, breaker_failures=1, breaker_reset_seconds=3600)
    office.offer(step())
    pauses.pause(office.operator, "destination", "billing", "Month end")
    operation = office.work(office.propose())
    breaker.count(Destination.objects.get(), [(Result(Outcome.NOT_APPLIED, "no connection"), None)])
    assert office.work(operation).reason == "paused"
    pauses.resume(office.operator, "destination", "billing")
    assert office.work(operation).reason == "breaker_open"


def test_an_expired_credential_opens_it_and_fails_no_backlog(office, receiver):
    office.destination(receiver.url, breaker_failures=2, max_attempts=1, backoff_seconds=0, concurrency=1)
    office.offer(step())
    receiver.script("/charge", *[answer(401)] * 4)
    for _ in range(3):
        office.propose()
    office.work()
    assert (Breaker.objects.get().state, len(receiver.requests)) == ("open", 2)
    office.work_for(minutes=4, rounds=4)
    assert (Operation.objects.filter(state="completed").count(), len(receiver.effects)) == (3, 3)


@pytest.fixture
def backlog(office, receiver):
    """Thirty calls for a service that answers 502."""
    office.destination(receiver.url, breaker_failures=1, max_attempts=2, concurrency=1)
    office.offer(step())
    receiver.script("/charge", *[answer(502)] * 30)
    for _ in range(30):
        office.propose()
    office.work()
    assert (Breaker.objects.get().state, len(receiver.requests)) == ("open", 1)


def minutes_of_calls(office, receiver, minutes):
    """Work once a minute, and say in which minutes a call was risked."""
    risked = []
    for minute in range(1, minutes + 1):
        before = len(receiver.requests)
        with later(minutes=minute, seconds=minute):
            office.dispatcher.drain()
        risked += [minute] * (len(receiver.requests) - before)
    return risked


@pytest.mark.usefixtures("backlog")
def test_while_the_safe_request_fails_calls_are_risked_ever_more_rarely_and_its_answer_ends_the_wait(office, receiver):
    receiver.health_status = 502
    risked = minutes_of_calls(office, receiver, 40)
    gaps = [after - before for before, after in pairwise(risked)]
    assert 3 <= len(risked) <= 5 and gaps == sorted(set(gaps)) and receiver.heads >= 35
    receiver.health_status = 404
    receiver._scripted.clear()
    with later(minutes=43):
        office.work()
    assert len(receiver.effects) == 30 - 1 - len(risked)
    assert not Breaker.objects.exists()


@pytest.mark.usefixtures("backlog")
def test_after_a_probe_that_ends_unknown_the_interval_doubles(office, receiver):
    assert minutes_of_calls(office, receiver, 40) == [1, 2, 4, 8, 16, 32]
    assert receiver.heads == 6


def test_a_probe_that_ends_unknown_spends_no_attempt(office, receiver):
    office.destination(receiver.url, breaker_failures=1, max_attempts=2, backoff_seconds=0)
    office.offer(step(recovery="resend"))
    receiver.script("/charge", *[answer(502)] * 5)
    assert office.work_for(office.propose(), hours=2).state == "completed"


@pytest.mark.parametrize(
    "reply", [answer(403), answer(403, headers={"Retry-After": "60"}), answer(409), answer(200, body={"ok": False})]
)
def test_an_answer_about_one_call_holds_up_no_other(office, receiver, reply):
    office.destination(receiver.url, breaker_failures=1)
    office.offer(step())
    receiver.script("/charge", reply)
    assert office.work(office.propose()).state != "completed"
    assert office.work(office.propose()).state == "completed"
