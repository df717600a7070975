import asyncio
from concurrent.futures import ThreadPoolExecutor

from django.db import connections

from opsconsole.api import threads
from opsconsole.web import asgi_app


def test_a_download_that_is_not_read_holds_no_thread(transactional_db, monkeypatch):
    async def ask(path, send):
        scope = {"type": "http", "method": "GET", "path": path, "query_string": b""}
        await server(scope | {"headers": [(b"host", b"localhost")]}, no_body, send)

    async def no_body():
        return {"type": "http.request"}

    async def scenario():
        begun, answers = asyncio.Event(), asyncio.Queue()

        async def never_read(event):
            if event.get("more_body"):
                begun.set()
                await asyncio.Future()

        download = asyncio.create_task(ask("/static/console/console.css", never_read))
        await begun.wait()
        await ask("/admin/login/", answers.put)
        assert (answers.get_nowait()["status"], download.done()) == (200, False)

    with ThreadPoolExecutor(1) as thread:
        monkeypatch.setattr(threads, "ThreadPoolExecutor", lambda *_: thread)
        server = asgi_app.Server()
        asyncio.run(asyncio.wait_for(scenario(), 20))
        thread.submit(connections.close_all).result()
