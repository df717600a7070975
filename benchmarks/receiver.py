"""A billing service that counts its charges and never drops a repeat. It costs little CPU, and fails when told to.

POST /charges with {"invoice": …} charges; GET /charges/KEY says whether a call with that Idempotency-Key did.
"""

import asyncio
import json
import random
import re
import time
from collections import Counter
from collections.abc import Mapping
from enum import StrEnum

LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
KEY = re.compile(rb"\r\nidempotency-key: *(\S+)", re.IGNORECASE)


class Fault(StrEnum):
    DROPS_ANSWER = "applied, then hung up"
    DROPS_CALL = "hung up without applying"
    APPLIES_LATE = "applied late"
    ERRS_AFTER = "applied, then answered 500"
    BUSY_AFTER = "applied, then answered 503 with Retry-After"
    ERRS_INSIDE_200 = "answered 200 with an error, and applied nothing"
    STAYS_SILENT = "applied, and never answered"


class Receiver:
    def __init__(self, faults: Mapping[Fault, float] | None = None, late_seconds: float = 0, seed: int = 0) -> None:
        self.faults = dict(faults or {})  # the share of calls that meets each
        self.late_seconds = late_seconds
        self.charges: Counter[str] = Counter()  # by invoice
        self.charged_at: dict[str, float] = {}
        self.calls = 0
        self.injected: Counter[Fault] = Counter()
        self.port = 0
        self.connections: set[asyncio.Transport] = set()
        self._keys: set[bytes] = set()
        self._random = random.Random(seed)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def duplicates(self) -> int:
        return self.charges.total() - len(self.charges)

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _Connection(self), "127.0.0.1", self.port, backlog=1024)
        self.port = self._server.sockets[0].getsockname()[1]

    def stop(self) -> None:
        """Go down, breaking every connection. What was charged stays, and what is to be applied late still is."""
        self._server.close()
        for connection in list(self.connections):
            connection.abort()

    def serve(self, connection: asyncio.Transport, head: bytes, body: bytes) -> None:
        if head.startswith(b"GET "):
            _answer(connection, 200 if head.split(b" ", 2)[1].rpartition(b"/")[2] in self._keys else 404)
            return
        if head.startswith(b"HEAD "):  # an open breaker's probe
            _answer(connection, 200, body=b"")
            return
        self.calls += 1
        fault = self._next_fault()
        if fault is Fault.DROPS_CALL:
            connection.abort()
        elif fault is Fault.ERRS_INSIDE_200:
            _answer(connection, 200, body=b'{"ok": false, "error": "ledger_locked"}')
        elif fault is Fault.APPLIES_LATE:
            asyncio.get_running_loop().call_later(self.late_seconds, self._charge, connection, head, body, fault)
        else:
            self._charge(connection, head, body, fault)

    def _next_fault(self) -> Fault | None:
        draw = self._random.random()
        for fault, share in self.faults.items():
            if (draw := draw - share) < 0:
                self.injected[fault] += 1
                return fault
        return None

    def _charge(self, connection: asyncio.Transport, head: bytes, body: bytes, fault: Fault | None) -> None:
        self.charges[invoice := json.loads(body)["invoice"]] += 1
        self.charged_at[invoice] = time.perf_counter()
        self._keys.update(KEY.findall(head))
        if fault is Fault.DROPS_ANSWER:
            connection.abort()
        elif fault is Fault.BUSY_AFTER:
            _answer(connection, 503, b"Retry-After: 1\r\n")
        elif fault is not Fault.STAYS_SILENT:
            _answer(connection, 500 if fault is Fault.ERRS_AFTER else 200)


def _answer(connection: asyncio.Transport, status: int, headers: bytes = b"", body: bytes = b"{}") -> None:
    if not connection.is_closing():
        head = b"HTTP/1.1 %d -\r\nContent-Type: application/json\r\nContent-Length: %d\r\n" % (status, len(body))
        connection.write(head + headers + b"\r\n" + body)


class _Connection(asyncio.Protocol):
    def __init__(self, receiver: Receiver) -> None:
        self._receiver, self._unread = receiver, b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport
        self._receiver.connections.add(transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._receiver.connections.discard(self._transport)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        head, ended, body = self._unread.partition(b"\r\n\r\n")
        if ended and len(body) >= (int(length[1]) if (length := LENGTH.search(head)) else 0):
            self._unread = b""  # no caller sends a second request before it has the first answer
            self._receiver.serve(self._transport, head, body)
