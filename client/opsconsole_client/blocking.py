"""`AsyncConsole` for code that is not async. Its calls run on one background event loop."""

import asyncio
import functools
import os
import selectors
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from .console import AsyncConsole

P = ParamSpec("P")
T = TypeVar("T")

THREAD = "opsconsole-client"

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process: a fork does not inherit the thread


def _loop() -> asyncio.AbstractEventLoop:
    if (pid := os.getpid()) not in _loops:
        # A fork would share the epoll, and break its parent by closing the connections that it inherited.
        selector = selectors.PollSelector() if hasattr(os, "fork") else None
        if _loops.setdefault(pid, loop := asyncio.SelectorEventLoop(selector)) is loop:
            threading.Thread(target=loop.run_forever, name=THREAD, daemon=True).start()
        else:
            loop.close()
    return _loops[pid]


def _blocking(
    method: Callable[Concatenate[AsyncConsole, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Console", P], T]:
    @functools.wraps(method)
    def call(self: "Console", /, *args: P.args, **kwargs: P.kwargs) -> T:
        running = asyncio.run_coroutine_threadsafe(method(self._console, *args, **kwargs), _loop())
        try:
            return running.result()
        finally:
            running.cancel()  # after Ctrl-C, it must not go on retrying

    return call


def _release(console: AsyncConsole) -> None:
    if loop := _loops.get(os.getpid()):
        closing = asyncio.run_coroutine_threadsafe(console.close(), loop)
        if threading.current_thread().name != THREAD:  # the garbage collector may run there
            closing.result()


class Console:
    """Safe to share between threads, and to use after a fork. It closes its connections when it is dropped."""

    def __init__(self, url: str, token: str, *, timeout: float = 10, patience: float = 60) -> None:
        self._console = AsyncConsole(url, token, timeout=timeout, patience=patience)
        weakref.finalize(self, _release, self._console)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    propose = _blocking(AsyncConsole.propose)
    answer = _blocking(AsyncConsole.answer)
    wait = _blocking(AsyncConsole.wait)
    operation = _blocking(AsyncConsole.operation)
    find = _blocking(AsyncConsole.find)
    cancel = _blocking(AsyncConsole.cancel)
    tools = _blocking(AsyncConsole.tools)
    contract = _blocking(AsyncConsole.contract)
    get = _blocking(AsyncConsole.get)
    close = _blocking(AsyncConsole.close)
