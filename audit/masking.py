"""An entry's details are stored masked. What the masks cover is kept beside them, encrypted, and erased with them.

So a search, an export or a bundle shows nothing by accident. Pages read details through `shown`.
"""

import base64
import functools
from collections.abc import Callable, Mapping
from typing import cast

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from opsconsole import config
from opsconsole.phrases import Phrase, Remark, phrase_to_store, unless_changed, with_phrase
from opsconsole.type_aliases import Json, JsonValue

from . import sensitive_patterns
from .models import Entry

COVERED = "_masked"
PHRASES = "_phrases"  # the message id and the values of each detail that is a remark, and has nothing masked

_encode = msgspec.json.Encoder(enc_hook=str).encode


def shown(entry: Entry, *, reveal: bool = False) -> Json:
    """An entry's details. Whoever passes `reveal` has checked the reader's right, and recorded the look."""
    details = entry.facts
    for name, words in msgspec.convert(details.pop(PHRASES, {}), dict[str, Phrase]).items():
        details[name] = with_phrase(details[name], words)
    covered = details.pop(COVERED, None)
    if not (reveal and covered):
        return details
    try:
        return details | msgspec.json.decode(_cipher().decrypt(base64.b85decode(covered), None), type=dict)
    except (InvalidTag, ValueError):  # written under another secret, or tampered with, which verifying reports
        return details


def is_masked(entry: Entry) -> bool:
    return COVERED in entry.facts


def stored(details: Mapping[str, object], masked: Mapping[str, object] | None = None) -> str:
    """The text to keep. `masked` has other values for the details that hold something personal or confidential."""
    remarks = details.items() if Remark in map(type, details.values()) else ()
    phrases = {name: words for name, each in remarks if (words := phrase_to_store(each))}
    text = _encode(details)
    # A shortcut for speed: one look at the encoded text spares most entries the walk through their values.
    if not masked and not sensitive_patterns.suspect(text):
        return (_encode({**details, PHRASES: phrases}) if phrases else text).decode()
    clear = msgspec.json.decode(text)
    public = each_text(clear | msgspec.json.decode(_encode(masked)) if masked else clear, sensitive_patterns.masked)
    if covered := {name: each for name, each in clear.items() if public.get(name) != each}:
        kept = _encode(each_text(covered, sensitive_patterns.without_tokens))
        public[COVERED] = base64.b85encode(_cipher().encrypt(kept, None)).decode()
    if phrases := {name: words for name, words in phrases.items() if name not in covered}:
        public[PHRASES] = phrases
    return _encode(public).decode()


def each_text[V: JsonValue](value: V, change: Callable[[str], str]) -> V:
    """A JSON value of the same shape, with each string, name and number put through `change`."""
    return cast(V, _each_text(value, change))


def _each_text(value: JsonValue, change: Callable[[str], str]) -> JsonValue:
    if isinstance(value, str):
        return unless_changed(value, change(value))
    if isinstance(value, dict):
        return {change(name): _each_text(each, change) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_each_text(each, change) for each in value]
    if type(value) in (int, float) and (changed := change(str(value))) != str(value):
        return changed
    return value


@functools.cache
def _cipher() -> AESSIV:
    return AESSIV(config.key("masked details"))
