"""W3C Trace Context. The console records no spans, so it hands a caller's `traceparent` on as it came."""

import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

TRACEPARENT = re.compile(r"(?!ff)([0-9a-f]{2})-((?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16})-([0-9a-f]{2})(-[^,]*)?")

_current: ContextVar[str] = ContextVar("traceparent", default="")


def valid(header: object) -> str:
    """The header as version 00, or "" if it is invalid. Of later flags, only "sampled" is kept."""
    if not header or not isinstance(header, str) or not (match := TRACEPARENT.fullmatch(header.strip(" \t"))):
        return ""
    version, ids, flags, more = match.groups()
    if version == "00":
        return "" if more else match[0]
    return f"00-{ids}-0{int(flags, 16) & 1}"


def within[Way, T](traceparent: str, perform: Callable[[Way], Awaitable[T]]) -> Callable[[Way], Awaitable[T]]:
    """Wrap a call so that each of its requests carries the header."""

    async def traced(network: Way) -> T:
        _current.set(traceparent)  # each call is a task of its own
        return await perform(network)

    return traced if traceparent else perform


def headers() -> dict[str, str]:
    return {"traceparent": traceparent} if (traceparent := _current.get()) else {}
