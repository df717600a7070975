"""The dispatcher as a part of a Celery worker."""

import threading
from typing import Any

from celery import bootsteps

from .dispatcher import Dispatcher
from .waking import listen


class Dispatching(bootsteps.StartStopStep):
    dispatcher: Dispatcher | None = None

    def start(self, parent: Any) -> None:
        self.dispatcher = Dispatcher()
        self.thread = threading.Thread(target=self.dispatcher.run, name="dispatcher", daemon=True)
        self.thread.start()
        threading.Thread(target=listen, args=[self.dispatcher.wake], name="listening", daemon=True).start()

    def stop(self, parent: Any) -> None:
        if self.dispatcher:
            self.dispatcher.stop()
            self.thread.join()
