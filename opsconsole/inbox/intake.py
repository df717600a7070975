"""Checking a message and storing it. Whatever is refused here is neither logged nor audited: anybody can send it."""

import hashlib
import json
from collections.abc import Mapping

import msgspec
from standardwebhooks import Webhook, WebhookVerificationError

from opsconsole.operations.proposals import check_json, decode_json
from opsconsole.store import cache, rows
from opsconsole.store.change import Change
from opsconsole.tools import Invalid, Refusal
from outbox import messages
from outbox.transports.replies import MAX_REPLY_BYTES

from . import content
from .handling import InboxTopic
from .models import Source
from .sources import secret_of, sources, usable

LARGEST_BODY = MAX_REPLY_BYTES  # a message can stand in for a step's reply
LONGEST_HEADER = 1024
HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")

# A repeat that arrives at the same moment waits here for the first to commit, so it is never acknowledged sooner.
STORE = "INSERT INTO inbox_receipt (digest, received_at) VALUES (%s, %s) ON CONFLICT DO NOTHING RETURNING true"


class Unproven(Refusal):
    status = 401


class Oversize(Refusal):
    status = 413


class NoSecret(Refusal):
    status = 503


def receive(name: str, headers: Mapping[str, str], body: bytes) -> bool:
    """Store a message, and return whether it is new. Either way, it has been committed."""
    if len(body) > LARGEST_BODY:
        raise Oversize("too_large", "A message may be 64 KiB at most.")
    source = _signer(name, {each: headers.get(each, "") for each in HEADERS}, body)
    said, id = decode_json(body), headers["webhook-id"]
    check_json(json.loads(body, parse_int=str))  # a receiver's ids may be longer than an argument's numbers
    if not isinstance(said, dict) or not isinstance(said.get("type"), str):
        raise Invalid("invalid_body", 'The body must be an object with a "type".')
    digest = hashlib.sha256(f"{source.name} {id}".encode()).hexdigest()
    as_written = msgspec.Raw(body.decode(json.detect_encoding(body)))
    with Change() as change:
        if new := bool(rows.execute(STORE, [digest, change.now])):
            payload = {"source": source.name, "receipt": digest, **content.stored(id, as_written)}
            messages.enqueue(change, InboxTopic.name, source.queue, payload)
    return new


def _signer(name: str, headers: dict[str, str], body: bytes) -> Source:
    advice = "Sign it as a Standard Webhook with an active source's secret, within five minutes of sending."
    if not all(0 < len(each) <= LONGEST_HEADER and each.isascii() and each.isprintable() for each in headers.values()):
        raise Unproven("bad_signature", advice)
    cache.refresh()
    source = sources().get(name)
    if not source or not source.is_active:
        raise Unproven("bad_signature", advice)
    if not usable(secret := secret_of(source)):
        raise NoSecret("not_configured", "This source's secret is not set on the server.", retry_after=60)
    try:
        Webhook(secret).verify(body, headers, json_parse=False)
    except WebhookVerificationError:
        raise Unproven("bad_signature", advice) from None
    return source
