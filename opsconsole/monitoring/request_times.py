"""Counting and timing requests, as ASGI middleware."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from . import totals

type Event = dict[str, Any]
type Send = Callable[[Event], Awaitable[None]]
type Application = Callable[[Event, Any, Send], Awaitable[None]]

INTERFACES = ("rest", "mcp", "pages")
UNCOUNTED = ("/healthz", "/readyz", "/metrics", "/static/")
STOPWATCH = "opsconsole.stopwatch"  # in the ASGI scope


@dataclass(slots=True)
class Stopwatch:
    interface: str
    started: float
    running: bool = True


def timed(application: Application) -> Application:
    async def serve(scope: Event, receive: Any, send: Send) -> None:
        if scope["type"] != "http" or (path := scope["path"]).startswith(UNCOUNTED):
            await application(scope, receive, send)
            return
        interface = "rest" if path.startswith("/api/") else "mcp" if path in ("/mcp", "/mcp/") else "pages"
        scope[STOPWATCH] = Stopwatch(interface, perf_counter())

        def send_timed(event: Event) -> Awaitable[None]:
            if event["type"] == "http.response.start":
                stop(scope, event["status"])
            return send(event)

        try:
            await application(scope, receive, send_timed)
        except Exception:
            stop(scope, 500)
            raise

    return serve


def stop(scope: Event, status: int) -> None:
    """Stop timing, if it still runs. Call it before a long poll, whose wait is not slowness."""
    if (watch := scope.get(STOPWATCH)) and watch.running:
        watch.running = False
        totals.count("requests", watch.interface, status // 100)
        totals.observe("request_seconds", watch.interface, perf_counter() - watch.started)
