"""The ASGI application. Django runs on a few long-lived threads, and only waiting happens on the event loop.

Django's own ASGI handler starts a thread for every request, which cannot keep a database connection.
"""

import asyncio
import io
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.db import connection
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import get_resolver

from opsconsole.operations.proposals import LARGEST_BODY
from opsconsole.store.batching import Batcher

from . import problems, rest
from .waiting import Unfinished, Watcher

type Event = dict[str, Any]
type Receive = Callable[[], Awaitable[Event]]
type Send = Callable[[Event], Awaitable[None]]

API_THREADS = 3
PAGE_THREADS = 6
PROPOSING = ("POST", "/api/v1/operations")
CREATED = {"type": "http.response.start", "status": 201, "headers": [(b"content-type", b"application/json")]}
LARGEST_FORM = 4 * LARGEST_BODY
MOST_DISCARDED = 32 * LARGEST_BODY  # a client that is still sending cannot read its 413


class Server:
    def __init__(self) -> None:
        self._pages = BaseHandler()
        self._pages.load_middleware()
        self._resolver = get_resolver()
        self._resolver.check()  # loads every view now, not in the first request
        # Apart, so that slow pages cannot hold up agents, nor busy agents the people.
        self._api_threads = ThreadPoolExecutor(API_THREADS, "api")
        self._page_threads = ThreadPoolExecutor(PAGE_THREADS, "page")
        self._proposals, self._proposal_thread = Batcher(_propose_new), ThreadPoolExecutor(1, "proposals")
        self._watcher = Watcher(self._api_threads)

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        is_api = scope["path"].startswith("/api/")
        body = await _read_body(receive, LARGEST_BODY if is_api else LARGEST_FORM)
        if body is None:
            return
        loop = asyncio.get_running_loop()
        if (scope["method"], scope["path"]) == PROPOSING and (created := await self._in_batch(scope, body)):
            await send(CREATED)
            await send(_body(created))
        elif is_api:
            await _respond(await self._serve_api(scope, body, loop), send)
        elif response := await loop.run_in_executor(self._page_threads, self._page, scope, body, send, loop):
            await _respond(response, send)

    async def _in_batch(self, scope: Event, body: bytes) -> bytes | None:
        headers = dict(scope["headers"])
        if len(headers) < len(scope["headers"]):  # Django knows what a repeated header means
            return None
        answer = self._proposals.submit((headers, body))
        self._proposal_thread.submit(self._proposals.flush)
        return await asyncio.wrap_future(answer)

    async def _serve_api(self, scope: Event, body: bytes, loop: asyncio.AbstractEventLoop) -> HttpResponse:
        started = time.monotonic()
        response = await loop.run_in_executor(self._api_threads, self._api, scope, body)
        if isinstance(response, Unfinished):
            await self._watcher.wait(response.operation, started + response.seconds - time.monotonic())
            response = await loop.run_in_executor(self._api_threads, self._api, scope, body)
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
        """A streamed response is sent from this thread, whose database connection it may be reading."""
        if len(body) > LARGEST_FORM:
            return HttpResponse("This form is too large.", status=413, content_type="text/plain")
        signals.request_started.send(sender=type(self), scope=scope)
        response = self._pages.get_response(ASGIRequest(scope, io.BytesIO(body)))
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


def _propose_new(posts: list[tuple[dict[bytes, bytes], bytes]]) -> list[bytes | None]:
    try:
        return rest.propose_new(posts)
    except Exception:  # each is tried alone, where its key finds it if it was stored and its error is its own
        connection.close_if_unusable_or_obsolete()
        return [None] * len(posts)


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
