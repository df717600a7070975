"""How a repeat is known: idempotency keys, business keys and fingerprints, and how long each lasts."""

import hmac
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import rfc8785
from django.utils import timezone

from opsconsole import config
from opsconsole.store import rows
from opsconsole.store.change import Change
from opsconsole.tools import Json, Plan, Risk

from .models import Key, Operation
from .states import WITHOUT_EFFECT, State

Kind = Key.Kind

REQUEST_LASTS: dict[str, timedelta] = {Risk.LOW: timedelta(days=30), Risk.MEDIUM: timedelta(days=400)}  # high: for good
CONTENT_LASTS = timedelta(hours=24)
REJECTION_LASTS = timedelta(days=7)

GENERATIONS = "SELECT digest, max(generation) + 1 FROM operations_key WHERE digest = ANY(%s::text[]) GROUP BY digest"


@dataclass(frozen=True, slots=True)
class Slot:
    """A key as it was looked up."""

    kind: Kind
    digest: str
    generation: int  # the one to take next
    holder: Key | None  # the latest record that can still matter


def fingerprint(tool: str, arguments: Json) -> str:
    return _hmac(rfc8785.dumps([tool, arguments]))


def request_key(asker: object, key: str) -> str:
    return _hmac(f"request {asker} {key}".encode())


def derived_key(asker: object, fingerprint: str, on_behalf_of: str | None) -> str:
    """For a call that came without a key. A model's retry has a new call id, so only the content can tell."""
    return _hmac(f"derived {asker} {fingerprint} {on_behalf_of or ''}".encode())


def business_key(plan: Plan) -> str:
    return _hmac(b"business " + rfc8785.dumps([plan.tool, list[Any](plan.business_key)])) if plan.business_key else ""


def content_key(fingerprint: str, requester_id: int) -> str:
    return _hmac(f"content {fingerprint} {requester_id}".encode())


def rejection_key(fingerprint: str, business: str) -> str:
    return _hmac(f"rejection {fingerprint} {business}".encode())


def objection_key(objection: str) -> str:
    return _hmac(f"objection {objection}".encode())


def look_up(digests: dict[Kind, str], besides: Operation | None = None) -> dict[Kind, Slot]:
    """`besides` is an operation whose own records must not hide another's."""
    generations = dict(rows.execute(GENERATIONS, [list(digests.values())]))
    return {
        kind: Slot(kind, digest, generations[digest], _holder(kind, digest, besides))
        if digest in generations
        else Slot(kind, digest, 0, None)
        for kind, digest in digests.items()
    }


def seed(slot: Slot) -> str:
    """Operations that ended before any call do not count, so that a restore that forgets them gives the same keys."""
    if not slot.generation:
        return f"{slot.digest}:0"
    ended = Key.objects.filter(digest=slot.digest, lifted_at=None, operation__state__in=WITHOUT_EFFECT)
    return f"{slot.digest}:{slot.generation - ended.filter(operation__progress__legs__isnull=True).count()}"


def assume_unused(assumed: set[str], digests: dict[Kind, str]) -> dict[Kind, Slot]:
    """Stands in for `look_up`, and notes what has to be checked with `used` before anything is stored."""
    assumed.update(digests.values())
    return {kind: Slot(kind, digest, 0, None) for kind, digest in digests.items()}


def used(digests: Iterable[str]) -> set[str]:
    return {digest for digest, _ in rows.execute(GENERATIONS, [list(digests)])}


def take(
    change: Change, slot: Slot, operation: Operation, fingerprint: str, agent_id: int | None, user_id: int
) -> None:
    change.add(
        rows.new(
            Key,
            kind=slot.kind,
            digest=slot.digest,
            generation=slot.generation,
            fingerprint=fingerprint,
            operation_id=operation.id,
            agent_id=agent_id,
            user_id=user_id,
            created_at=change.now,
        )
    )


def expires_at(key: Key) -> datetime | None:
    """None while nothing says when."""
    operation = key.operation
    if key.kind == Kind.REJECTION:
        return key.lifted_at or key.created_at + REJECTION_LASTS
    if key.lifted_at:  # a business key that an edit has left behind
        return key.lifted_at
    if operation.ended_at is None:
        return None
    if key.kind == Kind.REQUEST:
        return operation.ended_at + REQUEST_LASTS[operation.risk] if operation.risk in REQUEST_LASTS else None
    if operation.state in WITHOUT_EFFECT:
        return operation.ended_at
    return operation.ended_at + CONTENT_LASTS if key.kind in (Kind.CONTENT, Kind.DERIVED) else None


def live(key: Key | None, now: datetime) -> Key | None:
    return key if key and ((end := expires_at(key)) is None or now < end) else None


def taken_by(earlier: Operation) -> bool:
    """Whether the holder of a business key keeps others from it."""
    return earlier.state not in (State.COMPENSATED, *WITHOUT_EFFECT)


def suspects(slot: Slot, now: datetime) -> bool:
    """Whether a repeat needs a person. An alert says that what seemed to come to nothing may have had an effect."""
    earlier = slot.holder and slot.holder.operation
    return bool(earlier and (earlier.state == State.COMPENSATED or earlier.alert or live(slot.holder, now)))


def _holder(kind: Kind, digest: str, besides: Operation | None) -> Key | None:
    records = Key.objects.filter(digest=digest).select_related("operation").order_by("-generation")
    if kind in (Kind.BUSINESS, Kind.CONTENT):  # a repeat that came to nothing must not hide the one before it
        records = records.exclude(operation__state__in=WITHOUT_EFFECT, operation__alert="")
        records = records.exclude(lifted_at__lte=timezone.now())
    return (records.exclude(operation=besides) if besides else records).first()


def _hmac(text: bytes) -> str:
    return hmac.digest(config.key("keys"), text, "sha256").hex()[:40]
