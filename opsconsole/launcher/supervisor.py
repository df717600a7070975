"""Keeps children alive. One that hangs ends itself (`opsconsole.watchdog`), unless it is suspended."""

import fcntl
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NoReturn

import psutil

from opsconsole.launcher import LaunchError
from opsconsole.launcher.children import Child
from opsconsole.launcher.locks import locked
from opsconsole.launcher.roles import ROLES

LOOK_SECONDS = 10  # for long logs, and for a dead child whose own children still hold its lock
RESTART_SECONDS = 2  # at least this between two restarts of one child, should it die at once every time
SUSPENDED_SECONDS = 15


def supervise(starters: Mapping[Child, Callable[[], None]]) -> NoReturn:
    one_is_gone = threading.Event()
    for child in starters:
        threading.Thread(target=watch, args=(child, one_is_gone), daemon=True).start()
    not_before = dict.fromkeys(starters, 0.0)
    last_awake = dict.fromkeys(starters, time.monotonic())
    while True:
        one_is_gone.wait(LOOK_SECONDS)
        one_is_gone.clear()
        for child, start in starters.items():
            try:
                if not is_suspended(child):
                    last_awake[child] = time.monotonic()
                elif time.monotonic() - last_awake[child] > SUSPENDED_SECONDS:
                    print(f"{child.name} is suspended and does not answer; ending it", file=sys.stderr)
                    child.kill()
                if not child.pid() and time.monotonic() >= not_before[child]:
                    not_before[child] = time.monotonic() + RESTART_SECONDS
                    print(f"{child.name} stopped; starting it again (see {child.log})", file=sys.stderr)
                    start()
                child.rotate_log()
            except (LaunchError, OSError) as error:  # a full disk, say, must not end the others
                print(f"{child.name}: {error}", file=sys.stderr)


def is_suspended(child: Child) -> bool:
    """Whether a child is stopped, as by SIGSTOP. Not PostgreSQL or Valkey, which a snapshot may stop."""
    with suppress(psutil.NoSuchProcess):
        if child.name in ROLES and (pid := child.pid()):
            main = psutil.Process(pid)
            return any(each.status() == psutil.STATUS_STOPPED for each in (main, *main.children()))
    return False


def watch(child: Child, gone: threading.Event) -> NoReturn:
    """Wait for a child to die, by its lock. SIGCHLD will not do: an earlier command may have started it."""
    while True:
        with suppress(OSError), locked(child.pid_file, fcntl.LOCK_SH):
            gone.set()
        time.sleep(0.25)
