import threading

from celery import bootsteps

from opsconsole import watchdog

from .dispatcher import Dispatcher
from .wakeup import listen


class DispatcherBootstep(bootsteps.StartStopStep):
    dispatcher: Dispatcher | None = None

    def start(self, parent: object) -> None:
        self.dispatcher = Dispatcher()
        run = watchdog.watched()(self.dispatcher.run)  # each of its turns asks the database
        self.thread = threading.Thread(target=run, name="dispatcher", daemon=True)
        self.thread.start()
        threading.Thread(target=listen, args=[self.dispatcher.wake], name="listening", daemon=True).start()

    def stop(self, parent: object) -> None:
        if self.dispatcher:
            self.dispatcher.stop()
            self.thread.join()
