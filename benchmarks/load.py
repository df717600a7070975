"""An agent that calls the REST API over a few kept connections, and asks again until it has an answer."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from benchmarks.receiver import LENGTH

ANSWER_SECONDS = 20
PATIENCE_SECONDS = 180
RETRY_SECONDS = 0.2

type Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Agent:
    def __init__(self, port: int, token: str, connections: int = 16) -> None:
        self.retries = 0
        self._port, self._token, self._width = port, token, connections
        self._idle: asyncio.Queue[Streams | None] = asyncio.Queue()
        for _ in range(connections):
            self._idle.put_nowait(None)

    async def pay(self, invoice: str, key: str = "") -> dict[str, Any]:
        body = json.dumps({"tool": "pay_invoice", "arguments": {"invoice": invoice, "amount": "10.00"}})
        return await self.ask("POST", "/operations", f"Idempotency-Key: {key or invoice}\r\n", body)

    async def read(self, operation: str) -> dict[str, Any]:
        return await self.ask("GET", f"/operations/{operation}")

    async def each[T](self, items: Iterable[T], act: Callable[[T], Awaitable[object]]) -> None:
        """Act on all items, as many at once as there are connections."""
        remaining = iter(items)

        async def work() -> None:
            for item in remaining:
                await act(item)

        await asyncio.gather(*(work() for _ in range(self._width)))

    async def ask(self, method: str, path: str, headers: str = "", body: str = "") -> dict[str, Any]:
        """Repeat the very same request while it gets no answer, a 429 or a 5xx. Any other refusal raises."""
        request = (
            f"{method} /api/v1{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self._token}\r\n{headers}"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                status, reply = await self._exchange(request)
                if 200 <= status < 300:
                    return json.loads(reply)
                if 300 <= status < 500 and status != 429:
                    raise RuntimeError(f"{method} {path} was answered with {status}: {reply.decode()}")
                self.retries += 1
                await asyncio.sleep(RETRY_SECONDS)

    async def post(self, path: str, headers: str, body: str, *, expected: int) -> bytes:
        """One try, outside the API."""
        head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
        status, reply = await self._exchange((head + body).encode())
        if status != expected:
            raise RuntimeError(f"POST {path} was answered with {status}: {reply.decode()[:500]}")
        return reply

    def close(self) -> None:
        while not self._idle.empty():
            if streams := self._idle.get_nowait():
                streams[1].close()

    async def _exchange(self, request: bytes) -> tuple[int, bytes]:
        """The status is 0 if there was no answer."""
        streams = await self._idle.get()
        if streams and streams[0].at_eof():  # the server closed it while it was idle
            streams[1].close()
            streams = None
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reader, writer = streams = streams or await asyncio.open_connection("127.0.0.1", self._port)
                if writer.is_closing():
                    raise ConnectionResetError
                writer.write(request)
                head = await reader.readuntil(b"\r\n\r\n")
                return int(head[9:12]), await reader.readexactly(int(LENGTH.findall(head)[0]))
        except (OSError, asyncio.IncompleteReadError):
            if streams:
                streams[1].close()
            streams = None
            return 0, b""
        finally:
            self._idle.put_nowait(streams)
