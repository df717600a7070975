"""Ends a process that has stopped answering, so that whoever runs it starts another.

faulthandler's timer runs outside the interpreter. So it also fires while native code holds the interpreter's lock, and
it leaves every thread's stack in the log.
"""

import asyncio
import faulthandler
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

TIMER_SECONDS = 30
QUIET_SECONDS = 15  # a watched thread that is quiet for longer lets the timer run out
REWIND_SECONDS = 2
STDERR = 2  # Celery replaces sys.stderr with something that is no file

_due: dict[int, float] = {}  # by thread: when it must have shown life


def start() -> None:
    threading.Thread(target=_keep_rewinding, name="watchdog", daemon=True).start()


@contextmanager
def watched(seconds: float = QUIET_SECONDS) -> Iterator[None]:
    """End the process if this block neither finishes nor reaches an `excused` wait within this time."""
    _due[thread := threading.get_ident()] = time.monotonic() + seconds
    try:
        yield
    finally:
        del _due[thread]


class excused:
    """A wait that the watchdog ignores, since a restart would not shorten it. Every query runs in one."""

    def __enter__(self) -> None:
        self._due = _due.get(thread := threading.get_ident())
        if self._due:
            _due[thread] = math.inf

    def __exit__(self, *error: object) -> None:
        if self._due:
            _due[threading.get_ident()] = max(self._due, time.monotonic() + QUIET_SECONDS)


def watch_loop(loop: asyncio.AbstractEventLoop) -> None:
    """End the process if the event loop stops answering."""

    def show_life() -> None:
        _due[threading.get_ident()] = time.monotonic() + QUIET_SECONDS
        loop.call_later(REWIND_SECONDS, show_life)

    loop.call_soon_threadsafe(show_life)


def _keep_rewinding() -> None:
    while True:
        if time.monotonic() < min(_due.copy().values(), default=math.inf):
            faulthandler.dump_traceback_later(TIMER_SECONDS, file=STDERR, exit=True)
        time.sleep(REWIND_SECONDS)
