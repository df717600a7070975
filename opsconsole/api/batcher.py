"""Letting requests that arrive together share their round trips and their commit."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.db import InterfaceError, OperationalError

from opsconsole.store import cache

from .threads import ANSWER_SECONDS, Threads, within

LARGEST_BATCH = 64

type Serve[Item, Result] = Callable[[list[Item]], list[Result | None]]

log = logging.getLogger(__name__)


class Lane:
    """One thread that serves batches. Nothing waits for company: a batch is what arrived during the one before it."""

    def __init__(self) -> None:
        self._thread = Threads(1, "lane")
        self._waiting: dict[Serve[Any, Any], list[tuple[Any, asyncio.Future[Any]]]] = defaultdict(list)
        self._serving: asyncio.Task[None] | None = None

    async def ask[Item, Result](self, serve: Serve[Item, Result], item: Item) -> Result | None:
        """None if the item has to be served alone. That must be safe even if its batch did commit.

        Raises `Overdue`.
        """
        answer: asyncio.Future[Result | None] = asyncio.get_running_loop().create_future()
        self._waiting[serve].append((item, answer))
        if not self._serving or self._serving.done():
            self._serving = asyncio.create_task(self._serve_all())
        return await within(ANSWER_SECONDS, answer)

    async def _serve_all(self) -> None:
        while self._waiting:
            serve = next(iter(self._waiting))
            waiting = [(item, answer) for item, answer in self._waiting.pop(serve) if not answer.done()]
            if not waiting:
                continue
            batch = waiting[:LARGEST_BATCH]
            if rest := waiting[LARGEST_BATCH:]:
                self._waiting[serve] = rest
            results = await self._thread.start(_run, serve, [item for item, _ in batch])
            for (_, answer), result in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_result(result)
            await asyncio.sleep(0)  # the answers go out before the next batch takes the interpreter


def _run[Item, Result](serve: Serve[Item, Result], items: list[Item]) -> list[Result | None]:
    try:
        with cache.refreshed_once():
            return serve(items)
    except Exception as error:
        if not isinstance(error, OperationalError | InterfaceError):
            log.exception("A batch failed, and its requests are served one by one")
        return [None] * len(items)
