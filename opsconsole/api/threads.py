"""The threads that serve requests. No request waits for them without end, whatever they are waiting for."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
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
        try:
            async with asyncio.timeout(self._seconds):
                return await self.start(work, *arguments)
        except TimeoutError:
            raise Overdue from None

    def start[Result](self, work: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
        return asyncio.wrap_future(self._pool.submit(self._work, work, arguments))

    def _work[Result](self, work: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        longest = self._seconds + 5  # by then, nobody is waiting for the answer
        with watchdog.watched(longest), timeouts.each_statement_within(longest):
            return work(*arguments)


class BatchThreads(Threads):
    """Work that arrives during one batch makes up the next, and runs on one thread. Nothing waits for company."""

    def __init__(self, count: int, name: str, seconds: float = ANSWER_SECONDS) -> None:
        super().__init__(count, name, seconds)
        self._waiting: list[Callable[[], None]] = []
        self._serving: asyncio.Task[None] | None = None

    def start[Result](self, work: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
        answer: Future[Result] = Future()

        def request() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(work(*arguments))
                except Exception as error:
                    answer.set_exception(error)

        self._waiting.append(request)
        if not self._serving or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return asyncio.wrap_future(answer)

    async def _serve(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:LARGEST_BATCH], self._waiting[LARGEST_BATCH:]
            await asyncio.wait([super().start(together.run, batch)], timeout=PATIENCE)
            await asyncio.sleep(0)  # the answers go out before the next batch takes the interpreter
