"""File locks. The kernel drops them when their holders die, so no crash or reboot leaves a stale one."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[int]:
    """Hold the lock. A child that inherits the yielded descriptor goes on holding it afterwards."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


def is_held(path: Path, against: int = fcntl.LOCK_SH) -> bool:
    """Whether another process holds the lock. It tries a shared lock by default, so two tests do not clash."""
    try:
        with locked(path, against | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
