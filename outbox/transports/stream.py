"""Appending to a Redis stream, without dropping an entry that its readers have yet to see."""

import asyncio
from collections.abc import Mapping
from itertools import chain
from typing import Any

from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from opsconsole.phrases import remark
from outbox.outcomes import Outcome, Result

CONNECTIONS = 16
FULL = remark("the stream is full of events that have not been acknowledged")

# Makes room only by dropping entries that every consumer group has acknowledged. Without a group, nothing shows
# that an entry was read. At most 1,000 go at a time, since Redis does nothing else meanwhile.
APPEND = """
local stream, length = KEYS[1], redis.call('XLEN', KEYS[1])
local excess = math.min(length + 1 - tonumber(ARGV[1]), 1000)
if excess > 0 then
    local groups = redis.call('XINFO', 'GROUPS', stream)
    if #groups == 0 then return 0 end
    local last = redis.call('XRANGE', stream, '-', '+', 'COUNT', excess)[excess][1]
    for _, fields in ipairs(groups) do
        local group = {}
        for i = 1, #fields, 2 do group[fields[i]] = fields[i + 1] end
        local unread = redis.call('XRANGE', stream, '(' .. group['last-delivered-id'], last, 'COUNT', 1)
        if #unread > 0 or #redis.call('XPENDING', stream, group['name'], '-', last, 1) > 0 then return 0 end
    end
    redis.call('XTRIM', stream, 'MAXLEN', length - excess)
end
redis.call('XADD', stream, '*', unpack(ARGV, 2))
return 1
"""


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
                added = await server.eval(APPEND, 1, stream, keep, *chain(*fields.items()))
        except (RedisError, OSError) as error:  # its text may quote the address
            return Result(Outcome.UNKNOWN, f"Redis did not confirm it ({type(error).__name__})")
        return Result(Outcome.APPLIED, "added to the stream") if added else Result(Outcome.NOT_APPLIED, FULL)

    async def close(self) -> None:
        while self._servers:
            await self._servers.popitem()[1].aclose()

    def _connect(self, url: str) -> Redis:
        never = Retry(NoBackoff(), 0)  # the outbox does the retrying
        self._servers[url] = Redis.from_pool(
            BlockingConnectionPool.from_url(url, max_connections=CONNECTIONS, retry=never)
        )
        return self._servers[url]
