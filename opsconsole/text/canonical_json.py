"""JSON in the one spelling of RFC 8785, for digests and keys. An integer too long for that keeps every digit."""

import json
import re
from typing import Any

import msgspec
import rfc8785

# msgspec is many times as fast, and gives the same text but for fractions, numbers of 16 digits, and the order of
# names with letters beyond U+FFFF. Text that only looks like one of those costs time, and nothing else.
_plainly = msgspec.json.Encoder(order="sorted", enc_hook=str.__str__).encode  # the hook takes subclasses of str
# They are sought in the text's shape, where what stands before a value is a colon and each digit is 0. A pattern that
# starts with fixed characters is many times quicker than one that starts with a choice.
SHAPES = bytes.maketrans(b",[-123456789e\xf1\xf2\xf3\xf4", b"::0000000000.\xf0\xf0\xf0\xf0")
ODD_NUMBER = re.compile(rb":0(?:0*+\.|0{15})")
BEYOND_FFFF = b"\xf0"


def canonical_json(value: dict[str, Any] | list[Any]) -> bytes:
    text = _plainly(value)
    shape = text.translate(SHAPES)
    if ODD_NUMBER.search(shape) or BEYOND_FFFF in shape:
        return _exactly(value)
    if b"null" in text:  # which msgspec also writes for NaN and infinity
        json.dumps(value, allow_nan=False)
    return text


def _exactly(value: Any) -> bytes:
    try:
        return rfc8785.dumps(value)
    except rfc8785.IntegerDomainError:
        if isinstance(value, dict):
            names = sorted(value, key=lambda name: name.encode("utf-16be"))
            return b"{%s}" % b",".join(b"%s:%s" % (_exactly(name), _exactly(value[name])) for name in names)
        return b"%d" % value if isinstance(value, int) else b"[%s]" % b",".join(map(_exactly, value))
