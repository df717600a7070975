from outbox import dispatcher


class Dispatcher(dispatcher.Dispatcher):
    """A worker that a test runs by hand."""

    def drain(self):
        """Work in this thread until nothing is due or in flight."""
        while self.turn() or self._in_flight.total():
            self._woken.wait(0.01)
