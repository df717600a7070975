"""How long a thread waits for PostgreSQL. A frozen server keeps its connections alive, and enforces no timeout."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

import psycopg
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus

from opsconsole import watchdog

_seconds: ContextVar[float | None] = ContextVar("statement_seconds", default=None)


@contextmanager
def each_statement_within(seconds: float) -> Iterator[None]:
    """Limit each statement's time. One that overruns fails like a broken connection, and may still commit."""
    before = _seconds.set(seconds)
    try:
        yield
    finally:
        _seconds.reset(before)


class Connection(psycopg.Connection[Any]):
    used_at = 0.0  # on the monotonic clock

    @classmethod
    def connect(cls, *arguments: Any, **options: Any) -> Self:
        with watchdog.excused():
            return super().connect(*arguments, **options)

    def wait[Result](self, gen: PQGen[Result], interval: float = 0.1, timeout: float | None = None) -> Result:
        self.used_at = time.monotonic()
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            with watchdog.excused():
                return super().wait(gen, interval, _seconds.get())
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == TransactionStatus.ACTIVE:  # its answer is still to come
                self.pgconn.finish()
            raise
