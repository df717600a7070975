"""Telling workers that there is work, on a Redis channel. Only speed depends on it: they also look by themselves."""

import functools
import logging
import threading
import time
from collections.abc import Callable

from django.conf import settings
from redis import Redis, RedisError

CHANNEL = "opsconsole.wake"
GAP_SECONDS = 0.01  # wake-ups closer together than this become one
SILENCE_SECONDS = 30  # after which a listener checks its connection

log = logging.getLogger(__name__)
_wanted = threading.Event()


def wake() -> None:
    """Wake the workers. Returns at once, even if Redis is down."""
    _start()
    _wanted.set()


def listen(woken: Callable[[], None]) -> None:
    """Call back on each wake-up, for ever."""
    while True:
        try:
            with _connect().pubsub() as channel:
                channel.subscribe(CHANNEL)
                while True:
                    if channel.get_message(timeout=SILENCE_SECONDS):
                        woken()
        except RedisError:
            time.sleep(1)


@functools.cache
def _start() -> None:
    threading.Thread(target=_publish, name="waking", daemon=True).start()


def _publish() -> None:
    while _wanted.wait():
        _wanted.clear()
        try:
            _connect().publish(CHANNEL, "")
        except (RedisError, ValueError) as error:
            log.warning("Could not wake the workers: %s", error)
            time.sleep(1)
        time.sleep(GAP_SECONDS)


@functools.cache
def _connect() -> Redis:
    patience = {"socket_connect_timeout": 2, "socket_timeout": 2, "health_check_interval": SILENCE_SECONDS}
    return Redis.from_url(settings.CELERY_BROKER_URL, **patience)
