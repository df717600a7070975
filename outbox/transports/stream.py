"""Appending to a Redis stream."""

import asyncio
from collections.abc import Mapping
from typing import Any

from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from outbox.outcomes import Outcome, Result

CONNECTIONS = 16


class StreamClient:
    """Keeps connections between calls. Use it on one event loop."""

    def __init__(self) -> None:
        self._servers: dict[str, Redis] = {}

    async def append(self, url: str, stream: str, fields: Mapping[Any, Any], *, keep: int, timeout: float) -> Result:
        try:
            server = self._servers.get(url) or self._connect(url)
        except ValueError:
            return Result(Outcome.NOT_APPLIED, "not sent: the address is not a redis:// or rediss:// URL")
        try:
            async with asyncio.timeout(timeout):
                await server.xadd(stream, dict(fields), maxlen=keep, approximate=False)
        except (RedisError, OSError) as error:  # its text may quote the address
            return Result(Outcome.UNKNOWN, f"Redis did not confirm it ({type(error).__name__})")
        return Result(Outcome.APPLIED, "added to the stream")

    async def close(self) -> None:
        while self._servers:
            await self._servers.popitem()[1].aclose()

    def _connect(self, url: str) -> Redis:
        never = Retry(NoBackoff(), 0)  # the outbox does the retrying
        self._servers[url] = Redis.from_pool(
            BlockingConnectionPool.from_url(url, max_connections=CONNECTIONS, retry=never)
        )
        return self._servers[url]
