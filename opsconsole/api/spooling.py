"""Bodies too large for memory. Only a view that states its `largest_upload` gets one, and by way of the disk."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import IO, Any

from django.urls import Resolver404, resolve

PATIENCE = 60  # seconds between two pieces of a body


def declared_size(scope: dict[str, Any]) -> int:
    return next((int(value) for name, value in scope["headers"] if name == b"content-length" and value.isdigit()), 0)


def largest_upload(path: str) -> int:
    try:
        return getattr(resolve(path).func, "largest_upload", 0)
    except Resolver404:
        return 0


async def spool(receive: Callable[[], Awaitable[dict[str, Any]]], file: IO[bytes], size: int) -> bool:
    """False if the client went away, stalled or sent more than it declared."""
    try:
        while (event := await asyncio.wait_for(receive(), PATIENCE))["type"] == "http.request":
            await asyncio.to_thread(file.write, event.get("body", b""))
            if file.tell() > size:
                break
            if not event.get("more_body"):
                file.seek(0)
                return True
    except TimeoutError:
        pass
    return False
