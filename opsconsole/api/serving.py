"""The ASGI application. Django runs on a few long-lived threads, and only waiting happens on the event loop.

Django's own ASGI handler starts a thread for every request, which cannot keep a database connection.
"""

import asyncio
import io
import re
import tempfile
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import IO, TYPE_CHECKING, Any, cast

from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.db import connection
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import get_resolver

from opsconsole.monitoring import timing
from opsconsole.operations import decisions
from opsconsole.operations.proposals import LARGEST_BODY
from opsconsole.people import sessions

from . import problems, rest, spooling
from .lane import Lane
from .waiting import Unfinished, Watcher, too_many_waiters

if TYPE_CHECKING:
    from .mcp import Endpoint

type Event = dict[str, Any]
type Receive = Callable[[], Awaitable[Event]]
type Send = Callable[[Event], Awaitable[None]]

API_THREADS = 3
PAGE_THREADS = 4
PROPOSING = ("POST", "/api/v1/operations")
MCP = ("/mcp", "/mcp/")
DECIDING = re.compile(r"/operations/[0-9a-f-]{36}/")
CREATED = {"type": "http.response.start", "status": 201, "headers": [(b"content-type", b"application/json")]}
LARGEST_FORM = 4 * LARGEST_BODY
MOST_DISCARDED = 32 * LARGEST_BODY  # a client that is still sending cannot read its 413


class Deciding(ASGIRequest):
    verdict: decisions.Verdict | None = None


class Server:
    def __init__(self) -> None:
        self._pages = BaseHandler()
        self._pages.load_middleware()
        self._resolver = get_resolver()
        self._resolver.check()  # loads every view now, not in the first request
        # Apart, so that slow pages cannot hold up agents, nor busy agents the people.
        self._api_threads = ThreadPoolExecutor(API_THREADS, "api")
        self._page_threads = ThreadPoolExecutor(PAGE_THREADS, "page")
        self._lane = Lane()
        self._watcher = Watcher(self._api_threads)
        self._mcp: Endpoint | None = None

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        is_api = scope["path"].startswith("/api/")
        size = 0 if is_api or scope["method"] != "POST" else spooling.declared_size(scope)
        if size > LARGEST_FORM and (largest := spooling.largest_upload(scope["path"])):
            await self._upload(scope, size, largest, receive, send)
            return
        body = await _read_body(receive, LARGEST_BODY if is_api else LARGEST_FORM)
        if body is None:
            return
        loop = asyncio.get_running_loop()
        if (scope["method"], scope["path"]) == PROPOSING and (created := await self._propose(scope, body)):
            await send(CREATED)
            await send(_body(created))
        elif scope["path"] in MCP:
            if refused := await (self._mcp or await self._load_mcp()).serve(scope, body, receive, send):
                await _respond(refused, send)
        elif is_api:
            if answer := await self._serve_api(scope, body, receive):
                await _respond(answer, send)
        elif _is_decision(scope, body) and (decided := await self._lane.ask(self._decide, (scope, body))):
            await _respond(cast(HttpResponse, decided), send)
        elif response := await loop.run_in_executor(self._page_threads, self._page, scope, body, send, loop):
            await _respond(response, send)

    async def _upload(self, scope: Event, size: int, largest: int, receive: Receive, send: Send) -> None:
        """Nothing goes to the disk until the sender has proved able to open the page."""
        loop = asyncio.get_running_loop()
        headers = [(name, value) for name, value in scope["headers"] if not name.startswith(b"content-")]
        asking = scope | {"method": "HEAD", "headers": headers}
        response = await loop.run_in_executor(self._page_threads, self._page, asking, b"", send, loop)
        if response and response.status_code == 200 and size <= largest:
            with tempfile.TemporaryFile() as file:
                if not await spooling.spool(receive, file, size):
                    return
                response = await loop.run_in_executor(self._page_threads, self._serve, scope, file, send, loop)
        elif await _read_body(receive, 0) is None:
            return
        elif size > largest:
            response = HttpResponse("This file is too large.", status=413, content_type="text/plain")
        if response:
            await _respond(response, send)

    async def _load_mcp(self) -> "Endpoint":
        """The SDK takes half a second to import, and memory that a console without MCP clients can keep."""
        module = await asyncio.wrap_future(self._page_threads.submit(import_module, f"{__package__}.mcp"))
        self._mcp = self._mcp or module.Endpoint(self._lane, self._watcher, self._api_threads)
        return self._mcp

    async def _propose(self, scope: Event, body: bytes) -> bytes | None:
        headers = dict(scope["headers"])
        repeated = len(headers) < len(scope["headers"])  # Django knows what that means
        return None if repeated else await self._lane.ask(rest.propose_new, (headers, body))

    def _decide(self, posts: list[tuple[Event, bytes]]) -> list[HttpResponseBase | None]:
        """Each passes all middleware and its view, which leaves a verdict on the request instead of recording it."""
        requests = [Deciding(scope, io.BytesIO(body)) for scope, body in posts]
        with sessions.read_ahead(requests):
            responses = [self._pages.get_response(request) for request in requests]
        recorded = iter(decisions.decide_together([request.verdict for request in requests if request.verdict]))
        return [
            response if request.verdict and next(recorded) else None
            for request, response in zip(requests, responses, strict=True)
        ]

    async def _serve_api(self, scope: Event, body: bytes, receive: Receive) -> HttpResponse | None:
        """None if the client went away while it waited."""
        started, loop = time.monotonic(), asyncio.get_running_loop()
        response = await loop.run_in_executor(self._api_threads, self._api, scope, body)
        if isinstance(response, Unfinished):
            if self._watcher.full:
                return too_many_waiters()
            timing.stop(scope, response.status_code)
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
        finally:
            if connection.errors_occurred:
                connection.close_if_unusable_or_obsolete()

    def _page(self, scope: Event, body: bytes, send: Send, loop: asyncio.AbstractEventLoop) -> HttpResponse | None:
        if len(body) > LARGEST_FORM:
            return HttpResponse("This form is too large.", status=413, content_type="text/plain")
        return self._serve(scope, io.BytesIO(body), send, loop)

    def _serve(self, scope: Event, body: IO[bytes], send: Send, loop: asyncio.AbstractEventLoop) -> HttpResponse | None:
        """A streamed response is sent from this thread, whose database connection it may be reading."""
        signals.request_started.send(sender=type(self), scope=scope)
        response = self._pages.get_response(ASGIRequest(scope, body))
        try:
            if not isinstance(response, StreamingHttpResponse):
                return response  # type: ignore[return-value]
            asyncio.run_coroutine_threadsafe(_send(send, _head(response)), loop).result()
            for chunk in response:
                asyncio.run_coroutine_threadsafe(_send(send, _body(chunk, more=True)), loop).result()
            asyncio.run_coroutine_threadsafe(_send(send, _body(b"")), loop).result()
            return None
        finally:
            response.close()


def _is_decision(scope: Event, body: bytes) -> bool:
    return scope["method"] == "POST" and len(body) <= LARGEST_BODY and bool(DECIDING.fullmatch(scope["path"]))


async def _read_body(receive: Receive, limit: int) -> bytes | None:
    """None if the client went away. Of a body over the limit, just enough is kept to show that."""
    chunks, size = [], 0
    while (event := await receive())["type"] == "http.request":
        if size <= limit:
            chunks.append(event.get("body", b""))
        size += len(event.get("body", b""))
        if not event.get("more_body") or size > MOST_DISCARDED:
            return b"".join(chunks)[: limit + 1]
    return None


async def _respond(response: HttpResponse, send: Send) -> None:
    await send(_head(response))
    await send(_body(response.content))


async def _send(send: Send, event: Event) -> None:
    await send(event)


def _head(response: HttpResponseBase) -> Event:
    headers = [*response.items(), *(("Set-Cookie", each.OutputString()) for each in response.cookies.values())]
    encoded = [(name.encode("ascii"), value.encode("latin-1")) for name, value in headers]
    return {"type": "http.response.start", "status": response.status_code, "headers": encoded}


def _body(content: bytes, *, more: bool = False) -> Event:
    return {"type": "http.response.body", "body": content, "more_body": more}
