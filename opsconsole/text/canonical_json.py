"""JSON in the one spelling of RFC 8785, for digests and keys."""

import json
import re
from typing import Any

import rfc8785

# The standard library is ten times as fast, and gives the same text but for fractions, numbers of 16 digits, and the
# order of names with letters beyond U+FFFF. Text that only looks like one of those costs time, and nothing else.
_plainly = json.JSONEncoder(ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":")).encode
MAY_DIFFER = re.compile(r"[:,\[]-?(\d+[.e]|\d{16})|[\U00010000-\U0010ffff]")


def canonical_json(value: dict[str, Any] | list[Any]) -> bytes:
    text = _plainly(value)
    return rfc8785.dumps(value) if MAY_DIFFER.search(text) else text.encode()
