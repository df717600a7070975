"""Serving several requests on one thread, so that they can share a query or a commit.

Each request is ordinary blocking code, run in a greenlet. It stops only in `ask`, until all others have ended or asked
too. With a thread for each, the threads spend much of their time waking one another, and batches need timers to fill.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from typing import Any

from django.db import connection
from greenlet import getcurrent, greenlet

type Serve[Item, Result] = Callable[[Sequence[Item]], Sequence[Result | None]]

log = logging.getLogger(__name__)


class _Request(greenlet):
    pass


def ask[Item, Result](serve: Serve[Item, Result], item: Item) -> Result | None:
    """The item's result from one call of `serve` for all who ask. None means that the caller has to do it alone.

    The caller must hold no lock, since the other requests run on its thread meanwhile.
    """
    request = getcurrent()
    if not isinstance(request, _Request) or not request.parent or connection.in_atomic_block:
        return None
    result: Result | None = request.parent.switch(serve, item)
    return result


def run(requests: Iterable[Callable[[], None]]) -> None:
    """Run each to its end. None of them may raise."""
    asking: dict[Serve[Any, Any], dict[_Request, object]] = defaultdict(dict)

    def go_on(request: _Request, *answer: object) -> None:
        if question := request.switch(*answer):
            serve, item = question
            asking[serve][request] = item

    for each in requests:
        request = _Request(each)
        request.gr_context = copy_context()
        go_on(request)
    while asking:
        items = asking.pop(serve := next(iter(asking)))
        answers = zip(items, _served(serve, list(items.values())), strict=True)
        for request, result in sorted(answers, key=lambda answer: answer[1] is None):  # working alone may take long
            go_on(request, result)


def _served[Item, Result](serve: Serve[Item, Result], items: list[Item]) -> Sequence[Result | None]:
    try:
        return serve(items)
    except Exception:  # if it is no passing fault, the item that caused it meets it again
        log.debug("A batch failed, and its items run alone", exc_info=True)
        return [None] * len(items)
