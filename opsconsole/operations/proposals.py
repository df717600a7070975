"""Reading a proposal and checking its limits. Anything ambiguous is refused."""

import json
from typing import Any

from django.utils.translation import gettext as _
from msgspec import Struct

from opsconsole.phrases import phrase
from opsconsole.tools import Invalid, Json, JsonValue, Refusal
from outbox import tracing

LARGEST_BODY = 1024 * 1024
DEEPEST = 32
LONGEST_KEY = 255
LONGEST_REASON = 4000
LONGEST_RATIONALE = 20_000
LARGEST_CONTEXT = 20_000
LARGEST_NUMBER = 2**53  # beyond this JSON numbers lose digits, and RFC 8785 has no form for them
MOST_DIGITS = 100  # of an integer, for a tool that takes larger ones


class Proposal(Struct, frozen=True):
    key: str  # empty if it is to be derived from the content
    tool: str
    arguments: Json
    rationale: str = ""
    on_behalf_of: str | None = None
    context: Json = {}
    traceparent: str = ""
    reference: str = ""  # by which the agent finds its run again


def read_proposal(key: str | None, body: JsonValue, traceparent: object = None) -> Proposal:
    """Read a body that has passed `read_json` or `check_json`. If `key` is None, one is derived from the content."""
    if key is not None and (not key.strip() or len(key) > LONGEST_KEY or not is_storable(key)):
        detail = f"Send an Idempotency-Key header of 1 to {LONGEST_KEY} characters, and the same one with every retry."
        raise Refusal("bad_key", detail)
    if not isinstance(body, dict):
        raise Invalid("invalid_body", 'The body must be an object with "tool" and "arguments".')
    if unknown := body.keys() - {"tool", "arguments", "rationale", "on_behalf_of", "context", "reference"}:
        known = "tool, arguments, rationale, on_behalf_of, context and reference"
        raise Invalid("invalid_body", f"Unknown field {min(unknown)[:100]!r}. Send {known}.")
    arguments, context = body.get("arguments"), body.get("context")
    if isinstance(arguments, str):
        arguments = _read_arguments(arguments)
    if not isinstance(arguments, dict):
        raise Invalid("invalid_arguments", '"arguments" must be a JSON object, or a string that holds one.')
    if context is not None and (not isinstance(context, dict) or len(json.dumps(context)) > LARGEST_CONTEXT):
        raise Invalid("invalid_body", f'"context" must be an object of at most {LARGEST_CONTEXT:,} characters.')
    if not (tool := _text(body, "tool", 200)):
        raise Invalid("invalid_body", '"tool" must name a tool. GET /api/v1/tools lists them.')
    check_integers(context)
    rationale, on_behalf_of = _text(body, "rationale", LONGEST_RATIONALE), _text(body, "on_behalf_of", 150)
    trace, reference = tracing.valid(traceparent), _text(body, "reference", LONGEST_KEY)
    return Proposal(key or "", tool, arguments, rationale, on_behalf_of or None, context or {}, trace, reference)


def read_json(text: bytes | str, *, long_integers: bool = False) -> Any:
    check_json(value := decode_json(text), long_integers=long_integers)
    return value


def decode_json(text: bytes | str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_not_a_number)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise Refusal("not_json", f"This is not JSON: {error}.") from None


def check_json(value: JsonValue, depth: int = 0, *, long_integers: bool = False) -> None:
    """Refuse what could not be stored, hashed or shown as it was sent. `depth` counts the containers round it.

    `long_integers` is for arguments. Whether their tool takes those is checked when it is planned.
    """
    if isinstance(value, str):
        if not is_storable(value):
            raise Invalid("unstorable_text", phrase("Text must hold no NUL character and no lone surrogate."))
    elif isinstance(value, (dict, list)):
        if depth > DEEPEST:
            raise _too_deep()
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            check_json(each, depth + 1, long_integers=long_integers)
    elif isinstance(value, (int, float)) and not abs(value) < LARGEST_NUMBER:
        if not (long_integers and isinstance(value, int)):
            raise _too_large()
        if abs(value) >= 10**MOST_DIGITS:
            raise Invalid("number_too_large", f"An integer may have {MOST_DIGITS} digits at most.")


def is_storable(text: str) -> bool:
    """PostgreSQL takes no NUL character, and UTF-8 no lone surrogate."""
    try:
        return b"\0" not in text.encode()
    except UnicodeEncodeError:
        return False


def check_integers(value: JsonValue) -> None:
    if isinstance(value, (dict, list, tuple)):
        for each in value.values() if isinstance(value, dict) else value:
            check_integers(each)
    elif isinstance(value, int) and abs(value) >= LARGEST_NUMBER:
        raise _too_large()


def checked_reason(reason: str) -> str:
    """What an operator or an admin says of their action."""
    check_json(reason)
    if not 0 < len(reason.strip()) <= LONGEST_REASON:
        raise Invalid("reason_needed", _("Give a reason, of 4,000 characters at most."))
    return reason.strip()


def _read_arguments(text: str) -> Any:
    try:
        arguments = read_json(text, long_integers=True)
    except Refusal as refusal:
        raise Invalid("invalid_arguments", f'Correct the string in "arguments". {refusal.detail}') from None
    check_json(arguments, depth=1, long_integers=True)
    return arguments


def _text(body: Json, name: str, longest: int) -> str:
    value = body.get(name)
    if value is not None and (not isinstance(value, str) or len(value) > longest):
        raise Invalid("invalid_body", f'"{name}" must be a string of at most {longest:,} characters.')
    return value or ""


def _without_repeats(pairs: list[tuple[str, JsonValue]]) -> Json:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("an object holds one key twice")
    return value


def _not_a_number(word: str) -> None:
    raise ValueError(f"{word} is not a JSON number")


def _too_large() -> Invalid:
    return Invalid("number_too_large", "A number must be smaller than 2^53. Send a larger one as a string.")


def _too_deep() -> Invalid:
    return Invalid("too_deep", f"Arguments may be nested {DEEPEST} levels deep at most.")
