"""Keeps children alive."""

import sys
import time
from collections.abc import Callable, Mapping
from typing import NoReturn

from opsconsole.launcher import LaunchError
from opsconsole.launcher.children import Child

LOOK_SECONDS = 0.5
RESTART_SECONDS = 2  # at least this between two restarts of one child, should it die at once every time


def supervise(starters: Mapping[Child, Callable[[], None]]) -> NoReturn:
    """It looks instead of waiting for SIGCHLD, since a server may be the child of a command that came first."""
    not_before = dict.fromkeys(starters, 0.0)
    while True:
        time.sleep(LOOK_SECONDS)
        for child, start in starters.items():
            try:
                if not child.pid() and time.monotonic() >= not_before[child]:
                    not_before[child] = time.monotonic() + RESTART_SECONDS
                    print(f"{child.name} stopped; starting it again (see {child.log})", file=sys.stderr)
                    start()
                child.rotate_log()
            except (LaunchError, OSError) as error:  # a full disk, say, must not end the others
                print(f"{child.name}: {error}", file=sys.stderr)
