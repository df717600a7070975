"""What a message says is stored encrypted: nobody knows which of its values are secret or personal."""

import json

import msgspec
from cryptography.fernet import InvalidToken

from opsconsole.operations import replies
from opsconsole.operations.models import Operation
from opsconsole.operations.steps import receiver_reports
from opsconsole.tools import Json
from outbox.destinations import decrypted, encrypted

ENCRYPTED = "encrypted"  # the member of a payload that holds the message's id and body


def stored(id: str, body: Json | msgspec.Raw) -> Json:
    return {ENCRYPTED: encrypted(msgspec.json.encode({"id": id, "body": body}).decode())}


def exact_body(payload: Json) -> Json:
    body: Json = replies.exactly(decrypted(payload[ENCRYPTED]))["body"]
    return body


def omitted(payload: Json) -> Json:
    return {name: each for name, each in payload.items() if name != ENCRYPTED}


def opened(payload: Json) -> Json:
    """The payload with the message's id and body, unless it has none or they are damaged."""
    try:
        return omitted(payload) | dict(json.loads(decrypted(payload.get(ENCRYPTED, ""))))
    except InvalidToken:
        return omitted(payload)


def operations_in(payload: Json) -> list[Operation]:
    """The operations that a decrypted payload is about, found by its step key."""
    match payload:
        case {"body": {"data": {"key": str(key)}}}:
            candidates = Operation.objects.filter(pk__in=receiver_reports.candidates(key))
            return [each for each in candidates if receiver_reports.leg_of(each, key)]
    return []
