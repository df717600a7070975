import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core import signals
from django.core.handlers.wsgi import WSGIHandler
from django.db import connections
from django.http import JsonResponse, StreamingHttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from msgspec import json

from opsconsole.api import threads
from opsconsole.web import asgi_app

pytestmark = pytest.mark.urls(__name__)


@csrf_exempt
def echo(request, name):
    seen = {"name": name, "query": request.GET.dict(), "form": request.POST.dict(), "cookies": request.COOKIES}
    response = JsonResponse(seen | {"from": request.headers.get("X-Forwarded-For"), "secure": request.is_secure()})
    response.set_cookie("one", "1")
    response.set_cookie("two", "2")
    return response


urlpatterns = [
    path("echo/<name>", echo),
    path("endless", lambda request: StreamingHttpResponse(iter(lambda: b"more", None))),
]


@pytest.fixture
def ask(transactional_db, monkeypatch):
    def ask(path, send, body=b"", **scope):
        events = [{"type": "http.disconnect"}, {"type": "http.request", "body": body}]

        async def receive():
            return events.pop()

        scope = {"type": "http", "method": "POST" if body else "GET", "path": path, "query_string": b""} | scope
        asyncio.run(server(scope | {"headers": [(b"host", b"localhost"), *scope.get("headers", [])]}, receive, send))

    with ThreadPoolExecutor(1) as thread:
        monkeypatch.setattr(threads, "ThreadPoolExecutor", lambda *_: thread)
        server = asgi_app.Server()
        yield ask
        thread.submit(connections.close_all).result()


@pytest.fixture
def heard():
    def hear(signal, sender, **_):
        heard.append((signal, sender))

    heard = []
    signals.request_started.connect(hear)
    signals.request_finished.connect(hear)
    yield heard


BOTH_SIGNALS = [(signals.request_started, WSGIHandler), (signals.request_finished, WSGIHandler)]


def test_a_page_sees_the_request_as_it_was_sent(ask, heard):
    async def send(event):
        sent.append(event)

    sent, headers = [], [(b"content-type", b"application/x-www-form-urlencoded")]  # chunked, so with no length
    headers += [(b"cookie", b"a=1"), (b"cookie", b"b=2"), (b"x_forwarded_for", b"192.0.2.1")]
    ask("/echo/ığ", send, b"note=%C5%9F", query_string="q=ç&r=%C3%B6".encode(), headers=headers, scheme="https")
    assert json.decode(sent[1]["body"]) == {
        "name": "ığ",
        "query": {"q": "ç", "r": "ö"},
        "form": {"note": "ş"},
        "cookies": {"a": "1", "b": "2"},
        "from": None,
        "secure": True,
    }
    names = [name for name, _ in sent[0]["headers"]]
    assert names.count(b"Set-Cookie") == 2 and b"Content-Security-Policy" in names
    assert heard == BOTH_SIGNALS


def test_a_download_whose_reader_has_gone_is_given_up_and_never_looks_whole(ask, heard):
    async def send(event):
        sent.append(event)
        assert len(sent) < 100

    sent = []
    ask("/endless", send)
    assert all(event["more_body"] for event in sent[1:])
    assert heard == BOTH_SIGNALS
