"""Letting requests that arrive together share their round trips and their commit."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

LARGEST = 64


class Batcher[Item, Result]:
    """Nothing waits for company: a batch is whatever arrived while the one before it was running."""

    def __init__(self, run: Callable[[list[Item]], list[Result]]) -> None:
        self._run = run
        self._waiting: deque[tuple[Item, Future[Result]]] = deque()
        self._turn = threading.Lock()

    def submit(self, item: Item) -> Future[Result]:
        """Somebody has to call `flush` after this."""
        future = Future[Result]()
        future.set_running_or_notify_cancel()  # so that a caller who goes away cannot cancel it under the batch
        self._waiting.append((item, future))
        return future

    def flush(self) -> None:
        while self._waiting:
            with self._turn:
                self._run_next()

    def join(self, item: Item) -> Result:
        """Run the item in this thread with all that is waiting, unless another thread gets to it first."""
        future = self.submit(item)
        while not future.done():
            with self._turn:
                if not future.done():
                    self._run_next()
        return future.result()

    def _run_next(self) -> None:
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), LARGEST))]
        try:
            results = self._run([item for item, _ in batch]) if batch else []
        except BaseException as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
