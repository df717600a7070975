"""A worker's loop. One thread claims and settles in batches; another makes the calls, so none waits for another."""

import asyncio
import logging
import math
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import uvloop

from opsconsole import watchdog
from opsconsole.store import cache, clock

from . import breaker, heartbeat, messages, settlement, summaries, wakeup
from .breaker import Probe
from .destinations import configured, destinations
from .models import Breaker, Destination, Message
from .network import Network
from .outcomes import Outcome, Result
from .settlement import EndedCall
from .topics import Send, topics

POLL_SECONDS = 1  # how late work can start when nobody wakes the worker
# A turn's length grows with the square root of its calls, so a busy worker makes larger batches. Linear growth would
# cap the rate of agents that wait for each outcome.
GATHER_SECONDS = 0.012
HURRIED_GATHER_SECONDS = 0.002  # while an agent waits for an outcome, or calls wait for room at their destination
LONGEST_TURN_SECONDS = 0.06

NOT_STARTED = Result(Outcome.HELD, "")

# Wiring adds them. Given a destination's name, each may say why its messages have to wait, whatever their topic.
holds: list[Callable[[str], Result | None]] = []

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        self._caller = threading.Thread(target=self._loop.run_forever, name="calls", daemon=True)
        self._caller.start()
        watchdog.watch_loop(self._loop)
        self._network = Network()
        self._calls: set[asyncio.Task[None]] = set()  # the loop itself keeps only weak references
        self._woken = threading.Event()
        self._stopping = False
        self._in_flight: Counter[str] = Counter()  # by destination, until settled
        self._ended: deque[EndedCall] = deque()
        self._unsettled: list[EndedCall] = []
        self._handled = 0  # calls started or settled in this turn
        self._full = False  # whether a destination has all the calls that it takes at once

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """Start nothing new. `run` returns once the calls in flight are settled."""
        self._stopping = True
        self.wake()

    def run(self) -> None:
        while not self._stopping or self._in_flight.total():
            started, self._handled = time.monotonic(), 0
            try:
                heartbeat.beat(heartbeat.WORKER)
                self.turn()
            except Exception:
                log.exception("The outbox will try again in a moment")
                if self._stopping and not self._calls:
                    break  # their leases end, and another worker takes them as unknown
                time.sleep(1)
            self._woken.wait(POLL_SECONDS)
            time.sleep(max(0, started + self._turn_seconds() - time.monotonic()))
        self.close()

    def _turn_seconds(self) -> float:
        gather = HURRIED_GATHER_SECONDS if self._full or wakeup.in_a_hurry() else GATHER_SECONDS
        return min(gather * math.sqrt(max(0, self._handled - 1)), LONGEST_TURN_SECONDS)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._network.close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._caller.join()
        self._loop.close()

    def turn(self) -> bool:
        """Settle what has ended and start what is due. Returns whether there was any of either."""
        self._woken.clear()
        cache.refresh()
        settled = self._settle()
        return (not self._stopping and self._start()) or settled

    def _settle(self) -> bool:
        ended = [self._ended.popleft() for _ in range(len(self._ended))]
        self._unsettled += ended
        self._handled += len(ended)
        if not self._unsettled:
            return False
        self._count_for_breakers(ended)
        settlement.settle([call for call in self._unsettled if call.message.topic])
        self._in_flight.subtract(call.message.destination for call in self._unsettled)
        self._unsettled = []
        return True

    def _count_for_breakers(self, ended: list[EndedCall]) -> None:
        calls, failing = defaultdict(list), breaker.failing()
        for call in ended:
            result, lease_until = call.result, call.message.lease_until
            if lease_until and lease_until < clock.now():  # what it names may have been erased since
                result = replace(result, summary=summaries.NOT_KEPT)
            calls[call.message.destination].append((result, _kind_of_probe(call.message)))
        for name, results in calls.items():
            if name in failing or any(result.is_outage for result, _ in results):
                breaker.count(destinations()[name], results)

    def _start(self) -> bool:
        now, failing, room, busy = clock.now(), breaker.failing(), {}, False
        for name, destination in destinations().items():
            if Destination.is_function(name):  # a runner claims its messages
                continue
            if not configured(destination):
                busy |= self._hold(name, messages.NOT_CONFIGURED)
            elif name in failing and failing[name].opened_at:
                busy |= self._probe(destination, failing[name], now) | self._hold(name, messages.BREAKER_OPEN)
            elif (free := destination.concurrency - self._in_flight[name]) > 0:
                room[name] = free
        busy |= self._launch(messages.claim(room, clock.now()))
        self._full = any(self._in_flight[name] >= each.concurrency for name, each in destinations().items())
        return busy

    def _hold(self, destination: str, reason: str) -> bool:
        held = settlement.hold_all(destination, reason)
        if held == settlement.BATCH:
            self.wake()
        return held > 0

    def _probe(self, destination: Destination, state: Breaker, now: datetime) -> bool:
        """Try the destination's health path or, without one, its oldest due message. A safe request may go first."""
        if not state.probe_at or state.probe_at > now:
            return False
        due = Message.objects.filter(destination=destination.name, due_at__lte=now).order_by("due_at")
        path, topic = destination.health_path, due.values_list("topic", flat=True).first()
        if not (path or topic) or not breaker.take_probe(destination, now):
            return False
        is_http = destination.url and not destination.command  # a command lists its tools before any call
        if path or (topic and not _is_harmless(topic) and is_http and not state.may_risk):
            check = Send("", lambda network: network.http(destination, "GET" if path else "HEAD", path))
            probe = Message(destination=destination.name, probe=True, payload={"health": path})
            self._call([(probe, check)])  # no topic: nothing to settle
            return True
        if self._launch(messages.claim({destination.name: 1}, now, probe=True)):
            return True
        breaker.return_probe(destination, now)
        return False

    def _launch(self, claimed: list[Message]) -> bool:
        for prepared in prepare(claimed):
            self._call(prepared)
        return bool(claimed)

    def _call(self, prepared: list[tuple[Message, Send | Result]]) -> None:
        self._in_flight.update(message.destination for message, _ in prepared)
        self._handled += len(prepared)
        known = destinations()

        def begin() -> None:
            for message, send in prepared:
                call = self._loop.create_task(self._perform(message, send, known[message.destination]))
                self._calls.add(call)
                call.add_done_callback(self._calls.discard)

        self._loop.call_soon_threadsafe(begin)

    async def _perform(self, message: Message, send: Send | Result, destination: Destination) -> None:
        ends = clock.now() + timedelta(seconds=destination.timeout_seconds)
        if isinstance(send, Result):
            ended = EndedCall(message, send)
        elif message.lease_until and ends > message.lease_until:
            ended = EndedCall(message, NOT_STARTED)  # it could outlive the lease, and run beside its own repeat
        else:
            started = time.perf_counter()
            try:
                result = await send.perform(self._network)
                ended = EndedCall(message, result, send.request, seconds=time.perf_counter() - started)
            except Exception as error:
                log.exception("The call for message %s broke", message.id, extra=settlement.about(message))
                ended = EndedCall(message, Result(Outcome.UNKNOWN, f"the call broke ({type(error).__name__})"))
        self._ended.append(ended)
        self.wake()


def _kind_of_probe(message: Message) -> Probe | None:
    if not message.probe:
        return None
    if not message.topic:
        return Probe.HARMLESS if message.payload["health"] else Probe.QUESTION
    return Probe.HARMLESS if _is_harmless(message.topic) else Probe.RISKED


def _is_harmless(topic: str) -> bool:
    return topic not in topics or topics[topic].harmless_to_repeat


def prepare(claimed: list[Message]) -> Iterator[list[tuple[Message, Send | Result]]]:
    """Check leased messages, a topic at a time. Each comes with its call, or the result that says why there is none."""
    by_topic = defaultdict(list)
    for message in claimed:
        if held := next(filter(None, (hold(message.destination) for hold in holds)), None):
            yield [(message, held)]
        else:
            by_topic[message.topic].append(message)
    for batch in by_topic.values():
        yield list(zip(batch, _prepare(batch), strict=True))


def _prepare(batch: list[Message]) -> list[Send | Result]:
    try:
        return topics[batch[0].topic].prepare(batch)
    except settlement.PASSING:
        return [NOT_STARTED] * len(batch)
    except Exception as error:
        if len(batch) > 1:
            return [_prepare([message])[0] for message in batch]
        log.exception("Could not prepare message %s", batch[0].id, extra=settlement.about(batch[0]))
        return [Result(Outcome.WITHHELD, f"it could not be prepared ({type(error).__name__})")]
