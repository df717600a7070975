"""Keeps children alive."""

import fcntl
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NoReturn

from opsconsole.launcher import LaunchError
from opsconsole.launcher.children import Child
from opsconsole.launcher.locks import locked

LOOK_SECONDS = 10  # for long logs, and for a dead child whose own children still hold its lock
RESTART_SECONDS = 2  # at least this between two restarts of one child, should it die at once every time


def supervise(starters: Mapping[Child, Callable[[], None]]) -> NoReturn:
    one_is_gone = threading.Event()
    for child in starters:
        threading.Thread(target=watch, args=(child, one_is_gone), daemon=True).start()
    not_before = dict.fromkeys(starters, 0.0)
    while True:
        one_is_gone.wait(LOOK_SECONDS)
        one_is_gone.clear()
        for child, start in starters.items():
            try:
                if not child.pid() and time.monotonic() >= not_before[child]:
                    not_before[child] = time.monotonic() + RESTART_SECONDS
                    print(f"{child.name} stopped; starting it again (see {child.log})", file=sys.stderr)
                    start()
                child.rotate_log()
            except (LaunchError, OSError) as error:  # a full disk, say, must not end the others
                print(f"{child.name}: {error}", file=sys.stderr)


def watch(child: Child, gone: threading.Event) -> NoReturn:
    """Waits for its lock and not for SIGCHLD, since a server may be the child of a command that came first."""
    while True:
        with suppress(OSError), locked(child.pid_file, fcntl.LOCK_SH):
            gone.set()
        time.sleep(0.25)
