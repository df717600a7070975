"""Forming batches from threads that ask the same kind of thing at the same moment."""

import threading
import time
from collections.abc import Callable, Sequence

from django.db import connection

from opsconsole import watchdog

PATIENCE = 1.0  # seconds that an item waits for its batch to begin. One slow item must not hold up all others


class _Job[Item, Result]:
    def __init__(self, item: Item) -> None:
        self.item = item
        self.result: Result | None = None
        self.asleep = threading.Lock()  # released to wake its thread, at a fraction of an Event's cost
        self.asleep.acquire()


class BatchQueue[Item, Result]:
    """The first thread to arrive leads: it serves a batch while the others sleep. Then the next in line leads."""

    def __init__(self, serve: Callable[[Sequence[Item]], Sequence[Result | None]], linger: float = 0) -> None:
        """A batch waits to reach the recent batch size, but at most `linger` seconds for each next item."""
        self._serve, self._linger = serve, linger
        self._mutex = threading.Condition(threading.Lock())
        self._leader: _Job[Item, Result] | None = None
        self._led_since = 0.0
        self._waiting: list[_Job[Item, Result]] = []
        self._company = 0  # how many items the next batch can expect

    def ask(self, item: Item) -> Result | None:
        """Return the item's result from a batch that begins after this call, or None if it must run alone."""
        job: _Job[Item, Result] = _Job(item)
        if not connection.in_atomic_block and self._wait_to_lead(job):
            self._lead(job)
        return job.result

    def _wait_to_lead(self, job: _Job[Item, Result]) -> bool:
        """False once another thread has served the job, or has kept it waiting too long."""
        with self._mutex:
            if self._leader is None:
                self._leader, self._led_since = job, time.monotonic()
                return True
            if time.monotonic() > self._led_since + PATIENCE:
                return False
            self._waiting.append(job)
            if len(self._waiting) == self._company:
                self._mutex.notify()
        if not job.asleep.acquire(timeout=PATIENCE):
            with self._mutex:
                if job in self._waiting:
                    self._waiting.remove(job)
                    return False
            with watchdog.excused():  # its leader is watched
                job.asleep.acquire()
        return self._leader is job

    def _lead(self, own: _Job[Item, Result]) -> None:
        with self._mutex:
            before = -1
            while self._linger and before < len(self._waiting) < self._company:
                before = len(self._waiting)
                self._mutex.wait(self._linger)
            jobs, self._waiting = [own, *self._waiting], []
        try:
            for job, result in zip(jobs, self._serve([job.item for job in jobs]), strict=True):
                job.result = result
        finally:
            with self._mutex:
                self._company = max(self._company - 1, len(jobs) - 1 + len(self._waiting))
                self._leader = successor = self._waiting.pop(0) if self._waiting else None
                self._led_since = time.monotonic()
            for job in filter(None, [*jobs[1:], successor]):
                job.asleep.release()
