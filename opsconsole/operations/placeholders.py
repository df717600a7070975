"""Putting values into a step's path and body. Templates are read once, and values are never read as templates."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import msgspec

from opsconsole.phrases import phrase
from opsconsole.text.json_walk import strings
from opsconsole.tools import Json, JsonValue

NAME = r"key|(?:arguments|result)(?:\.[^.{}]+)*"
# In doubled braces, a name is text: {{key}} is sent as {key}, and {{{key}}} as the key between braces.
NOT_DOUBLED = r"(?!(?<=\{\{)(?<!\{\{\{)[^{}]*\}\})"
PLACEHOLDER = re.compile(r"\{" + NOT_DOUBLED + "(" + NAME + r")\}")
IN_BRACES = re.compile(r"\{\{\{(?P<tripled>N)\}\}\}|\{\{(?P<doubled>N)\}\}|\{(?P<single>N)\}".replace("N", NAME))


class Unfillable(ValueError):
    """A placeholder has no value, or one that is unsafe in that place."""


def fill_path(template: str, values: Json) -> str:
    def escaped(match: re.Match[str]) -> str:
        value = _value(match[1], values)
        if value is None or isinstance(value, (dict, list)) or value in ("", ".", ".."):
            raise Unfillable(phrase("%(placeholder)s cannot stand in a path", placeholder=match[0]))
        return quote(as_text(value), safe="")

    return PLACEHOLDER.sub(escaped, template)


def fill_body(template: JsonValue, values: Json) -> Any:
    """A string that is one placeholder becomes its value, type and all. A member with no argument is left out."""
    if isinstance(template, dict):
        return {name: fill_body(each, values) for name, each in template.items() if not is_absent(each, values)}
    if isinstance(template, (list, tuple)):
        return [fill_body(each, values) for each in template]
    if not isinstance(template, str):
        return template
    if whole := PLACEHOLDER.fullmatch(template):
        return _value(whole[1], values)

    def written(match: re.Match[str]) -> str:
        text = match["doubled"] or as_text(_value(match["single"] or match["tripled"], values))
        return text if match["single"] else f"{{{text}}}"

    return IN_BRACES.sub(written, template)


def names_in(template: JsonValue) -> Iterator[str]:
    """The dotted name of each placeholder."""
    for text in strings(template):
        yield from PLACEHOLDER.findall(text)


def is_absent(template: JsonValue, values: Json) -> bool:
    """Whether it is one placeholder, for an argument that was not given."""
    whole = isinstance(template, str) and PLACEHOLDER.fullmatch(template)
    if not whole or not whole[1].startswith("arguments."):
        return False
    try:
        _value(whole[1], values)
    except Unfillable:
        return True
    return False


def _value(name: str, values: Any) -> Any:
    for part in name.split("."):
        try:
            values = values[int(part)] if isinstance(values, list) else values[part]
        except (LookupError, TypeError, ValueError):
            raise Unfillable(phrase("there is no value for %(placeholder)s", placeholder=f"{{{name}}}")) from None
    return values


def as_text(value: JsonValue) -> str:
    if isinstance(value, (msgspec.Raw, dict, list)):  # a reply's decimals are kept as they were written
        return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
