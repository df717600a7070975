"""The ASGI application. Django runs on a few long-lived threads, and only waiting happens on the event loop.

Django's own ASGI handler starts a thread for every request, which cannot keep a database connection.
"""

import asyncio
import io
import tempfile
import time
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import IO, TYPE_CHECKING

from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.template.loader import render_to_string
from django.urls import get_resolver

from opsconsole import watchdog
from opsconsole.api import problems
from opsconsole.api.long_poll import Unfinished, Watcher, too_many_waiters
from opsconsole.api.threads import Overdue, Threads
from opsconsole.monitoring import request_times
from opsconsole.operations.proposals import LARGEST_BODY

from . import bodies, health
from .bodies import LARGEST_FORM, Body, Event, Receive

if TYPE_CHECKING:
    from opsconsole.api.mcp.server import Endpoint

type Send = Callable[[Event], Awaitable[None]]

MCP = ("/mcp", "/mcp/")
PUBLIC_PAGES = ("/admin/login/", "/sign-in/", "/static/")
LARGE_BODIES_OF_STRANGERS = 4  # at once; the others wait unread


class Server:
    def __init__(self) -> None:
        self._pages = BaseHandler()
        self._pages.load_middleware()
        self._resolver = get_resolver()
        self._resolver.check()  # loads every view now, not in the first request
        # Apart, so that none can hold up another.
        self._api_threads = Threads(16, "api")
        self._page_threads = Threads(8, "page", seconds=300)
        self._public_threads = Threads(2, "public", seconds=25)
        self._probe_thread = Threads(1, "probe", seconds=4)
        self._watcher = Watcher(self._api_threads)
        self._strangers = asyncio.Semaphore(LARGE_BODIES_OF_STRANGERS)
        self._mcp: Endpoint | None = None

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":  # the one other kind says that the process has started
            watchdog.watch_loop(asyncio.get_running_loop())
            return
        try:
            response = await self._admit(scope, receive, send)
        except bodies.Gone:
            return
        except (Overdue, bodies.TooSlow) as refusal:
            response = _given_up(scope["path"], refusal)
        if isinstance(response, StreamingHttpResponse):
            await _stream(response, self._threads_for(scope), send)
        elif isinstance(response, HttpResponse):
            await send(_head(response))
            await send(_body(response.content))

    async def _admit(self, scope: Event, receive: Receive, send: Send) -> HttpResponseBase | None:
        """Here and below, None means that the answer has been sent, or that nobody is left to take it."""
        body = Body(scope, receive)
        if await body.is_small():
            return await self._route(scope, body, receive, send)
        body.from_known_sender = await self._api_threads.run(bodies.is_from_known_sender, scope)
        if body.from_known_sender:
            return await self._route(scope, body, receive, send)
        async with body.in_turn(self._strangers):
            return await self._route(scope, body, receive, send)

    async def _route(self, scope: Event, arriving: Body, receive: Receive, send: Send) -> HttpResponseBase | None:
        method, path = scope["method"], scope["path"]
        if method == "POST" and arriving.declared > LARGEST_FORM and (largest := bodies.largest_upload(path)):
            return await self._upload(scope, arriving, largest)
        body = await arriving.read(LARGEST_BODY if _is_for_programs(path) else LARGEST_FORM)
        if path in MCP:
            return await (self._mcp or await self._load_mcp()).serve(scope, body, receive, send)
        if path.startswith("/api/"):
            return await self._serve_api(scope, body, receive)
        if path == "/healthz":
            return health.alive()
        if len(body) > LARGEST_FORM:
            return HttpResponse("This form is too large.", status=413, content_type="text/plain")
        return await self._threads_for(scope).run(self._page, scope, io.BytesIO(body))

    def _threads_for(self, page: Event) -> Threads:
        if page["path"] == "/readyz":
            return self._probe_thread
        return self._public_threads if page["path"].startswith(PUBLIC_PAGES) else self._page_threads

    async def _upload(self, scope: Event, body: Body, largest: int) -> HttpResponseBase:
        """Nothing goes to the disk until the sender has proved able to open the page."""
        headers = [(name, value) for name, value in scope["headers"] if not name.startswith(b"content-")]
        asking = scope | {"method": "HEAD", "headers": headers}
        response = await self._page_threads.run(self._page, asking, io.BytesIO())
        if response.status_code == 200 and body.declared <= largest:
            with tempfile.TemporaryFile() as file:
                await body.save(file)
                return await self._page_threads.run(self._page, scope, file)
        await body.read(0)
        if body.declared > largest:
            return HttpResponse("This file is too large.", status=413, content_type="text/plain")
        return response

    async def _load_mcp(self) -> "Endpoint":
        """The SDK takes half a second to import, and memory that a console without MCP clients can keep."""
        module = await asyncio.to_thread(import_module, "opsconsole.api.mcp.server")
        self._mcp = self._mcp or module.Endpoint(self._watcher, self._api_threads)
        return self._mcp

    async def _serve_api(self, scope: Event, body: bytes, receive: Receive) -> HttpResponse | None:
        started = time.monotonic()
        response = await self._api_threads.run(self._api, scope, body)
        if isinstance(response, Unfinished):
            if self._watcher.full:
                return too_many_waiters()
            request_times.stop(scope, response.status_code)
            if not await self._watcher.hold(response.operation, started + response.seconds - time.monotonic(), receive):
                return None
            credentials = [value for name, value in scope["headers"] if name == b"authorization"]
            response = await self._watcher.reread((scope["path"], *credentials), lambda: self._api(scope, body))
        return response

    def _api(self, scope: Event, body: bytes) -> HttpResponse:
        """Straight to the view: a bearer token needs no session, CSRF check or locale."""
        request = ASGIRequest(scope, io.BytesIO(body))
        try:
            request.resolver_match = match = self._resolver.resolve(request.path_info)
            return problems.as_problem(match.func(request, *match.args, **match.kwargs))
        except Exception as error:
            return problems.from_error(request, error)

    def _page(self, scope: Event, body: IO[bytes]) -> HttpResponseBase:
        signals.request_started.send(sender=type(self), scope=scope)
        response = self._pages.get_response(ASGIRequest(scope, body))
        if not response.streaming:
            response.close()
        return response


def _is_for_programs(path: str) -> bool:
    return path.startswith("/api/") or path in MCP


def _given_up(path: str, refusal: Overdue | bodies.TooSlow) -> HttpResponse:
    if _is_for_programs(path):
        return problems.problem(refusal.status, refusal.code, refusal.detail, **refusal.extra)
    if path == "/readyz":
        return health.readiness(["database"])
    return HttpResponse(render_to_string("500.html"), status=refusal.status)


async def _stream(response: StreamingHttpResponse, threads: Threads, send: Send) -> None:
    """A slow reader holds no thread. So each chunk may be made on another, and no transaction can span two."""
    try:
        await send(_head(response))
        chunks = iter(response)
        while (chunk := await threads.start(next, chunks, None)) is not None:
            await send(_body(chunk, more=True))
        await send(_body(b""))
    finally:
        await threads.start(response.close)


def _head(response: HttpResponseBase) -> Event:
    headers = [*response.items(), *(("Set-Cookie", each.OutputString()) for each in response.cookies.values())]
    encoded = [(name.encode("ascii"), value.encode("latin-1")) for name, value in headers]
    return {"type": "http.response.start", "status": response.status_code, "headers": encoded}


def _body(content: bytes, *, more: bool = False) -> Event:
    return {"type": "http.response.body", "body": content, "more_body": more}
