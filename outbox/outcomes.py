"""What became of a call."""

from dataclasses import dataclass, field
from enum import StrEnum


class Outcome(StrEnum):
    APPLIED = "applied"
    NOT_APPLIED = "not_applied"  # certainly without effect, and worth trying later
    REFUSED = "refused"  # certainly without effect, for good
    UNKNOWN = "unknown"
    HELD = "held"  # not sent: it has to wait
    WITHHELD = "withheld"  # not sent: it no longer should be


@dataclass(frozen=True, slots=True)
class Result:
    outcome: Outcome
    summary: str  # one line for people, such as "HTTP 503" or "connection refused"; never a credential
    status: int | None = None  # the HTTP status or SMTP reply code
    reply: str = ""  # the reply's body, capped, as text that PostgreSQL can store
    retry_after: float | None = None  # seconds
    telling: bool = field(default=True, kw_only=True)  # False if it says nothing new of the destination's health
    barred: bool = field(default=False, kw_only=True)  # not sent, since the destination's settings forbid its address
