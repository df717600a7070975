"""Telling workers that there is work. Only speed depends on it: they also look by themselves."""

import functools
import logging
import threading
import time

from celery import current_app

TASK = "outbox.wake"
GAP_SECONDS = 0.04  # wake-ups closer together than this become one

log = logging.getLogger(__name__)
_wanted = threading.Event()


def wake() -> None:
    """Returns at once, even if Redis is down."""
    _start()
    _wanted.set()


@functools.cache
def _start() -> None:
    threading.Thread(target=_publish, name="waking", daemon=True).start()


def _publish() -> None:
    while _wanted.wait():
        _wanted.clear()
        try:
            current_app.send_task(TASK, retry=False, ignore_result=True)
        except Exception as error:
            log.warning("Could not wake the workers: %s", error)
            time.sleep(1)
        time.sleep(GAP_SECONDS)
