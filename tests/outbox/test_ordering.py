"""Messages that share an ordering key go one at a time, in order."""

import asyncio
import random
import threading
import time
from collections import defaultdict

import pytest
from django.db import IntegrityError
from django.utils import timezone

from opsconsole.store import cache, rows
from opsconsole.store.change import Change
from outbox import messages, settlement, topics
from outbox.models import Message
from outbox.outcomes import Outcome, Result
from outbox.settlement import EndedCall
from outbox.topics import Send, Topic
from tests.dispatcher import Dispatcher
from tests.office import at_once, later


class Flaky(Topic):
    name = "line"

    def __init__(self):
        self.calls, self.random = defaultdict(list), random.Random(7)

    def prepare(self, batch):
        return [Send("", lambda network, message=message: self.call(message)) for message in batch]

    async def call(self, message):
        calls, number = self.calls[message.ordering_key], message.payload["number"]
        calls.append(("start", number))
        await asyncio.sleep(self.random.random() / 500)
        calls.append(("end", number))
        return Result(Outcome.UNKNOWN if self.random.random() < 0.2 else Outcome.APPLIED, "")


@pytest.fixture
def topic(office, monkeypatch):
    office.destination("http://127.0.0.1", "line", backoff_seconds=0, breaker_failures=1000, max_attempts=1000)
    monkeypatch.setitem(topics.topics, "line", topic := Flaky())
    return topic


def add(key, *numbers):
    with Change() as change:
        for number in numbers:
            messages.enqueue(change, "line", "line", {"number": number}, ordering_key=key)


def claim():
    return sorted(messages.claim({"line": 100}, timezone.now()), key=lambda each: each.payload["number"])


def numbers(claimed):
    return [each.payload["number"] for each in claimed]


def end(claimed, outcome=Outcome.APPLIED):
    settlement.settle([EndedCall(each, Result(outcome, "")) for each in claimed])


def test_only_the_first_of_each_line_is_claimed_also_when_it_is_retried(topic):
    add("a", 1, 2), add("b", 11, 12), add(None, 21, 22), add("a", 3)
    first = claim()
    assert (numbers(first), claim()) == ([1, 11, 21, 22], [])
    end(first[:1], Outcome.NOT_APPLIED), end(first[1:])
    for expected in ([1, 12], [2], [3], []):
        claimed = claim()
        assert numbers(claimed) == expected
        end(claimed)


@pytest.mark.parametrize(("verdict", "then"), [(messages.revive, [1]), (messages.finish, [2])])
def test_a_dead_letter_stops_its_line_until_a_person_decides(topic, verdict, then):
    add("a", 1, 2)
    end(dead := claim(), Outcome.REFUSED)
    add("a", 3), add("b", 11)
    assert numbers(claim()) == [11]
    with Change() as change:
        verdict(change, change.lock(Message, dead[0].id))
    assert numbers(claim()) == then


def test_a_lost_lease_is_sent_again_before_the_next_whatever_its_worker_says_later(topic):
    add("a", 1, 2)
    lost = claim()
    with later(minutes=1):
        assert settlement.reap() == 1
        again = claim()
        end(lost)
        assert (numbers(again), claim()) == ([1], [])
        end(again)
        assert numbers(claim()) == [2]


def test_deleting_from_the_middle_or_the_front_keeps_the_line_moving(topic):
    add("a", 1, 2, 3, 4)
    claim()
    Message.objects.filter(payload__number=3).delete()
    assert claim() == []
    Message.objects.filter(payload__number__in=[1, 2]).delete()
    assert numbers(claim()) == [4]


@pytest.mark.parametrize("joins_first", [True, False])
def test_a_message_that_joins_while_the_last_one_leaves_is_not_stranded(topic, joins_first):
    add("a", 1)
    last, written = claim(), threading.Event()
    first, second = [lambda: add("a", 2), lambda: end(last)][:: 1 if joins_first else -1]

    def commit_once_the_other_waits():
        with Change():
            first()
            written.set()
            deadline = time.monotonic() + 30
            while not rows.execute("SELECT 1 FROM pg_locks WHERE NOT granted"):
                assert time.monotonic() < deadline

    assert at_once(commit_once_the_other_waits, lambda: written.wait(30) and second()) == [None, None]
    assert numbers(claim()) == [2]


def test_the_database_refuses_two_of_a_line_at_once(topic):
    add("a", 1, 2)
    with pytest.raises(IntegrityError, match="message_first_in_line"):
        Message.objects.update(due_at=timezone.now())


def test_several_workers_keep_each_line_in_order_while_it_grows(topic):
    keys, produced = "abcdef", threading.Event()

    def produce():
        try:
            for number in range(12):
                for key in keys:
                    add(key, number)
        finally:
            produced.set()

    def work():
        cache.refresh()
        dispatcher, deadline = Dispatcher(), time.monotonic() + 60
        while (not produced.is_set() or Message.objects.exists()) and time.monotonic() < deadline:
            dispatcher.drain()
            time.sleep(0.005)
        dispatcher.close()

    assert at_once(produce, work, work, work) == [None] * 4
    for key in keys:
        started = [number for what, number in topic.calls[key] if what == "start"]
        assert topic.calls[key] == [(what, number) for number in sorted(started) for what in ("start", "end")]
        assert set(started) == set(range(12))
