"""Waiting for operations. However many agents wait, they hold no thread and share one query."""

import asyncio
from collections import defaultdict
from concurrent.futures import Executor
from contextlib import suppress
from uuid import UUID

from django.db import Error, connection
from django.http import HttpResponse

from opsconsole.operations.models import Operation
from opsconsole.operations.states import OPEN, State

LONGEST_WAIT = 300
POLL_SECONDS = 0.05
WORTH_WAITING = [state for state in OPEN if state != State.NEEDS_HUMAN]


class Unfinished(HttpResponse):
    """An answer that the server asks for again once the operation has ended or needs a person, or time is up."""

    operation: UUID
    seconds: float


class Watcher:
    def __init__(self, threads: Executor) -> None:
        self._threads = threads
        self._waiters: dict[UUID, set[asyncio.Event]] = defaultdict(set)
        self._polling: asyncio.Task[None] | None = None

    async def wait(self, operation: UUID, seconds: float) -> None:
        self._waiters[operation].add(settled := asyncio.Event())
        if not self._polling or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(settled.wait(), seconds)
        finally:
            self._waiters[operation].discard(settled)
            if not self._waiters[operation]:
                del self._waiters[operation]

    async def _poll(self) -> None:
        while self._waiters:
            for operation in await asyncio.get_running_loop().run_in_executor(
                self._threads, _settled, [*self._waiters]
            ):
                for waiter in self._waiters.get(operation, ()):
                    waiter.set()
            await asyncio.sleep(POLL_SECONDS)


def _settled(operations: list[UUID]) -> list[UUID]:
    try:
        return list(
            Operation.objects.filter(pk__in=operations).exclude(state__in=WORTH_WAITING).values_list("id", flat=True)
        )
    except Error:
        connection.close()
        return []
