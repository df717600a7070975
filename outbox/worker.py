"""The dispatcher as a part of a Celery worker."""

import threading
from typing import Any

from celery import bootsteps, shared_task

from .dispatcher import Dispatcher
from .waking import TASK

_running: list[Dispatcher] = []


class Dispatching(bootsteps.StartStopStep):
    def start(self, parent: Any) -> None:
        _running.append(Dispatcher())
        self.thread = threading.Thread(target=_running[0].run, name="dispatcher", daemon=True)
        self.thread.start()

    def stop(self, parent: Any) -> None:
        if _running:
            _running.pop().stop()
            self.thread.join()


@shared_task(name=TASK)
def wake() -> None:
    for dispatcher in _running:
        dispatcher.wake()
