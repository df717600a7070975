"""The threads that serve requests. No request waits for them without end, whatever they are waiting for."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from opsconsole import watchdog
from opsconsole.store import timeouts
from opsconsole.tools import Refusal

ANSWER_SECONDS = 10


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
