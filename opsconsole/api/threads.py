"""The threads that serve requests. No request waits for them without end, whatever they are waiting for."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from opsconsole import watchdog
from opsconsole.store import timeouts, together
from opsconsole.tools import Refusal

ANSWER_SECONDS = 10
LARGEST_BATCH = 64
PATIENCE = 0.1  # seconds, after which the next batch begins on another thread, beside a slow one


class Unavailable(Refusal):
    """Unlike other refusals, it leaves open whether the request took effect."""

    status = 503


class Overdue(Unavailable):
    def __init__(self) -> None:
        detail = (
            "The console could not answer in time: it is overloaded, or its database is unavailable. The request may "
            "or may not have been accepted: send exactly the same again, with the same idempotency key."
        )
        super().__init__("unavailable", detail, retry_after=1)


class Threads:
    def __init__(self, count: int, name: str, seconds: float = ANSWER_SECONDS) -> None:
        self._pool = ThreadPoolExecutor(count, name)
        self._seconds = seconds

    async def run[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run work on a thread, or raise `Overdue`. Work that has begun by then goes on; other work is dropped."""
        return await _within(self._seconds, self.start(work, *arguments))

    def start[Result](self, work: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
        return asyncio.wrap_future(self._pool.submit(self._work, work, arguments))

    def _work[Result](self, work: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        longest = self._seconds + 5  # by then, nobody is waiting for the answer
        with watchdog.watched(longest), timeouts.each_statement_within(longest):
            return work(*arguments)


class BatchThreads(Threads):
    """Work that arrives during one batch makes up the next, and runs on one thread. Nothing waits for company.

    Kinds of work take turns, such as API calls and decisions. Mixed, each kind would have half the batch to share.
    """

    def __init__(self, count: int, name: str, seconds: float = ANSWER_SECONDS) -> None:
        super().__init__(max(1, count - 1), name, seconds)
        self._usual = ThreadPoolExecutor(1, name)
        self._on_usual: Future[None] | None = None
        self._waiting: dict[object, list[tuple[Callable[[], None], asyncio.Future[None]]]] = {}  # by kind, in turn
        self._serving: asyncio.Task[None] | None = None

    async def run[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """The event loop hears once of a whole batch. Only what outlasts its batch gets a timer and a callback."""
        outcome: Future[Result] = Future()
        deadline, batch_over = time.monotonic() + self._seconds, asyncio.get_running_loop().create_future()
        self._waiting.setdefault(work, []).append((partial(_fulfil, outcome, work, arguments), batch_over))
        if not self._serving or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        await batch_over
        if outcome.done():
            return outcome.result()
        return await _within(deadline - time.monotonic(), asyncio.wrap_future(outcome))

    async def _serve(self) -> None:
        while self._waiting:
            batch = self._waiting.pop(kind := next(iter(self._waiting)))
            if len(batch) > LARGEST_BATCH:
                batch, self._waiting[kind] = batch[:LARGEST_BATCH], batch[LARGEST_BATCH:]
            await asyncio.wait([self._start_batch([request for request, _ in batch])], timeout=PATIENCE)
            for _, batch_over in batch:
                if not batch_over.cancelled():
                    batch_over.set_result(None)
            await asyncio.sleep(0)  # the answers go out before the next batch takes the interpreter

    def _start_batch(self, requests: list[Callable[[], None]]) -> asyncio.Future[None]:
        """On the same thread while that is free. A pool's threads take turns, and each starts with cold caches."""
        if self._on_usual and not self._on_usual.done():
            return self.start(together.run, requests)
        self._on_usual = self._usual.submit(self._work, together.run, (requests,))
        return asyncio.wrap_future(self._on_usual)


def _fulfil[Result](outcome: Future[Result], work: Callable[..., Result], arguments: tuple[Any, ...]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(work(*arguments))
        except Exception as error:
            outcome.set_exception(error)


async def _within[Result](seconds: float, answer: Awaitable[Result]) -> Result:
    try:
        return await asyncio.wait_for(answer, seconds)
    except TimeoutError:
        raise Overdue from None
