"""An agent's rates. Its proposals draw from one bucket that all web processes share."""

import math
import threading
from collections import Counter

from opsconsole.store import clock
from opsconsole.store.rows import execute
from opsconsole.tools import Refusal

from ..agents import Caller

MINUTE = 60
DRAWS_A_MINUTE = 600  # an agent with a higher rate draws several proposals at a time, which spares the database
READS_A_PROPOSAL = 10

DRAW = """
INSERT INTO operations_allowance AS allowance (agent, whole_at) VALUES (%(agent)s, %(now)s + %(cost)s)
ON CONFLICT (agent) DO UPDATE SET whole_at = greatest(allowance.whole_at, %(now)s) + %(cost)s
WHERE allowance.whole_at + %(cost)s <= %(limit)s RETURNING true
"""

_drawn: Counter[tuple[int, int]] = Counter()
_refused_in: dict[int, int] = {}
_reads: dict[int, tuple[int, int]] = {}  # by agent: a minute, and how many in it
_lock = threading.Lock()


class OverRate(Refusal):
    status = 429


def count_proposal(caller: Caller) -> None:
    bucket = caller.id, caller.rate_per_minute
    with _lock:
        if _drawn[bucket] > 0:
            _drawn[bucket] -= 1
            return
    size, now = max(1, caller.rate_per_minute // DRAWS_A_MINUTE), clock.timestamp()
    cost = size * MINUTE / caller.rate_per_minute
    if not execute(DRAW, {"agent": caller.id, "now": now, "cost": cost, "limit": now + MINUTE + 0.001}):
        wait = math.ceil(cost)
        detail = f"This agent may send {caller.rate_per_minute} proposals a minute. Send it again in {wait} s."
        raise OverRate("over_rate", detail, retry_after=wait)
    with _lock:
        _drawn[bucket] += size - 1


def count_read(caller: Caller) -> None:
    """Count a read against the rate. The count is in this process's memory, so reads write nothing."""
    minute, second = divmod(int(clock.timestamp()), MINUTE)
    with _lock:
        counted, reads = _reads.get(caller.id, (minute, 0))
        _reads[caller.id] = minute, (reads := reads + 1 if counted == minute else 1)
    if reads > (most := caller.rate_per_minute * READS_A_PROPOSAL):
        wait = MINUTE - second
        detail = f"This agent may call {most} read tools a minute. Send it again in {wait} s."
        raise OverRate("over_rate", detail, retry_after=wait)


def first_refusal_of_the_minute(caller: Caller) -> bool:
    """Whether to audit this refusal. One a minute is, so that a looping agent cannot fill the log."""
    minute = int(clock.timestamp() // MINUTE)
    first = _refused_in.get(caller.id) != minute
    _refused_in[caller.id] = minute
    return first
