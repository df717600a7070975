"""Telling workers that there is work. Only speed depends on it: they also look by themselves."""

import functools
import logging
import threading
import time

from celery import current_app

TASK = "outbox.wake"
GAP_SECONDS = 0.02  # wake-ups closer together than this become one
LONGEST_GAP_SECONDS = 0.5  # the gap grows while they keep coming, since a busy worker looks by itself

log = logging.getLogger(__name__)
_wanted = threading.Event()
_asked = 0  # since the last wake-up went out


def wake() -> None:
    """Returns at once, even if Redis is down."""
    global _asked
    _start()
    _asked += 1
    _wanted.set()


@functools.cache
def _start() -> None:
    threading.Thread(target=_publish, name="waking", daemon=True).start()


def _publish() -> None:
    global _asked
    gap = GAP_SECONDS
    while _wanted.wait():
        _wanted.clear()
        _asked = 0
        try:
            current_app.send_task(TASK, retry=False, ignore_result=True)
        except Exception as error:
            log.warning("Could not wake the workers: %s", error)
            time.sleep(1)
        time.sleep(gap)
        gap = min(2 * gap, LONGEST_GAP_SECONDS) if _asked >= gap / GAP_SECONDS / 2 else GAP_SECONDS
