"""A declared tool's JSON Schema: checking arguments, filling in defaults, and putting both into words."""

import functools
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import jsonschema_rs
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from opsconsole.operations.proposals import DEEPEST
from opsconsole.phrases import Text, phrase
from opsconsole.text.json_walk import leaves
from opsconsole.tools import MOST_COMPLAINTS, Fact, Invalid, InvalidArguments, Json, JsonValue
from opsconsole.tools.argument_errors import Complaint, in_plain_words
from opsconsole.tools.sensitivity import KEYWORD, LEVELS, SECRET, Marks, item_schema, pointed_at, reachable
from opsconsole.tools.validation_cost import ValidationCost, objects_in

from ..nested_keys import WrongKey
from .patterns import Patterns

MOST_VALUES = 5000  # each is a line for an approver to read
LONGEST_LABEL = 500


class Schema:
    def __init__(self, document: Json) -> None:
        self.document = document
        self.marks = Marks(document)
        self._cost = ValidationCost(document)
        self._patterns = Patterns(document)
        self._validator = jsonschema_rs.validator_for(
            document,
            offline=True,
            validate_formats=True,
            mask="The value" if self.marks else None,  # else a message quotes it, and any object round it
            **self._patterns.options,
        )
        self.properties: Json = document.get("properties", {})
        self.required = {name for name in document.get("required", ()) if name in self.properties}

    def validate(self, arguments: Json) -> Json:
        complete: Json = self.completed(arguments, self.document)
        if list(islice(leaves(complete), MOST_VALUES, MOST_VALUES + 1)):
            raise InvalidArguments(
                Complaint("", phrase("Send at most %(most)s values in one call", most=f"{MOST_VALUES:,}"))
            )
        self._patterns.check_names(complete)
        with self._patterns.time_limit():
            is_valid = self._validator.is_valid(complete)
        if not is_valid:
            raise InvalidArguments(*self.complaints(complete))
        return complete

    def complaints(self, arguments: Json) -> list[Complaint]:
        """Why the arguments are invalid. The detail is left out where it would cost too much to work out."""
        self._patterns.check_names(arguments)
        with self._patterns.time_limit():
            return self._complaints(arguments)

    def _complaints(self, arguments: Json) -> list[Complaint]:
        too_costly = self._cost.too_high_to_explain
        if not too_costly(arguments):
            return [_complaint(error) for error in islice(self._validator.iter_errors(arguments), MOST_COMPLAINTS)]
        if self._validator.is_valid(arguments):
            return []
        largest = max(arguments, key=lambda name: len(json.dumps(arguments[name])), default="")
        rest = arguments | {largest: None}
        errors = () if too_costly(rest) else self._validator.iter_errors(rest)
        certain = (each for each in errors if _is_about_another(each, largest))
        unsure = phrase("The arguments do not fit the schema, and this one is too large or too deep to say where")
        return [_complaint(error) for error in islice(certain, MOST_COMPLAINTS)] or [Complaint(largest, unsure)]

    def completed(self, value: JsonValue, schema: JsonValue, depth: int = 0) -> Any:
        """The value with defaults, in its canonical form, so that planning it again gives the same plan."""
        if not isinstance(value, (dict, list)):
            return int(value) if isinstance(value, float) and value.is_integer() else value
        if depth > DEEPEST:
            detail = phrase("With their defaults they are nested deeper than %(most)s levels", most=DEEPEST)
            raise InvalidArguments(Complaint("", detail))
        schema = self._resolved(schema)
        if isinstance(value, list):
            return [self.completed(each, item_schema(schema, index), depth + 1) for index, each in enumerate(value)]
        known = {name: self._resolved(each) for name, each in schema.get("properties", {}).items()}
        given = {name: each["default"] for name, each in known.items() if "default" in each} | value
        return {name: self.completed(given[name], known.get(name), depth + 1) for name in sorted(given)}

    def facts(self, arguments: Json) -> tuple[Fact, ...]:
        facts = tuple(self._facts(arguments, self.document, "")) if arguments else ()
        if not self.marks:
            return facts
        masked = self._facts(self.marks.masked(arguments), self.document, "")
        return tuple(Fact(a.label, a.value, private=a != b) for a, b in zip(facts, masked, strict=True))

    def _facts(self, value: JsonValue, schema: JsonValue, label: str) -> Iterator[Fact]:
        if len(label) > LONGEST_LABEL:
            raise InvalidArguments(Complaint(label, phrase("Use shorter names")))
        if not value or not isinstance(value, (dict, list)):
            yield Fact(label, in_words(value))
            return
        schema = self._resolved(schema)
        if isinstance(value, list):
            for index, each in enumerate(value):
                yield from self._facts(each, item_schema(schema, index), f"{label} {index + 1}")
            return
        known = schema.get("properties", {})
        for name in filter(value.__contains__, known | value):  # in the schema's order
            # Quoted, so that a name which the agent made up cannot pass for one of the schema's.
            own = self._resolved(known[name]).get("title") or as_label(name) if name in known else f"“{name}”"
            yield from self._facts(value[name], known.get(name), f"{label} › {own}" if label else own)

    def _resolved(self, schema: object) -> Json:
        """A subschema, together with what its `$ref` points at in the same document."""
        if not isinstance(schema, dict):
            return {}
        if "$ref" not in schema:
            return schema
        followed = set()
        while (reference := schema.get("$ref", "")).partition("/")[0] == "#" and reference not in followed:
            followed.add(reference)
            if isinstance(target := pointed_at(self.document, reference), dict):
                schema = target | {name: each for name, each in schema.items() if name != "$ref"}
        return schema


def read_schema(document: JsonValue) -> Schema:
    """A schema that is being saved, or a ValidationError."""
    if not isinstance(document, dict) or document.get("type") != "object":
        raise ValidationError(_('Give a JSON Schema whose type is "object".'))
    try:
        schema = Schema(document)
        defaults = schema.complaints(schema.completed({}, document))
    except jsonschema_rs.ValidationError as error:
        place, wrong = _place(error), f"{error.message}."
        raise WrongKey(f"{place}: {wrong}".removeprefix(": "), place, wrong) from None
    except Invalid:
        raise ValidationError(_("Its defaults are nested without end.")) from None
    for place, problem, _plainly in defaults:
        if place:
            wrong = _("The default of %(place)s: %(problem)s.") % {"place": place, "problem": problem}
            raise WrongKey(wrong, f"properties.{place}.default", problem)
    if schema.marks:
        _check_marks(document)
    if any("x-mcp-header" in each for each in objects_in(document)):
        _check_headers(document)
    return schema


def _check_headers(document: Json) -> None:
    """Refuse a schema that puts an argument in a header in a way that MCP clients must reject."""
    from mcp.shared.inbound import find_invalid_x_mcp_header  # the SDK is slow to import

    if problem := find_invalid_x_mcp_header(document):
        raise ValidationError(f"{problem}.")


def _check_marks(document: Json) -> None:
    """Refuse a sensitivity mark in a place where it has no effect, since the value would leak."""
    objects, effective = list(objects_in(document)), reachable(document)
    for each in (each for each in objects if KEYWORD in each):
        if each[KEYWORD] not in LEVELS:
            raise ValidationError(_("x-sensitivity must be personal, confidential or secret."))
        if id(each) not in effective:
            raise ValidationError(
                _("This x-sensitivity would have no effect. Put it on a property or an item, or on what holds them.")
            )
        if each[KEYWORD] == SECRET and any(inner.keys() & {"default", "const"} for inner in objects_in(each)):
            raise ValidationError(_("A secret cannot have a default or a constant: agents read the schema."))
    references = [each["$ref"] for each in objects if isinstance(each.get("$ref"), str)]
    if any(pointed_at(document, each) is None for each in references) or any(
        each.keys() & {"$id", "$dynamicRef"} for each in objects[1:]
    ):
        raise ValidationError(_("In a schema with x-sensitivity, write each reference as #/$defs/NAME."))


@functools.lru_cache(maxsize=4096)
def as_label(name: str) -> str:
    words = name.replace("_", " ").replace("-", " ")
    return words[:1].upper() + words[1:]


def in_words(value: JsonValue) -> Text:
    if value and isinstance(value, str):
        return value
    if isinstance(value, bool):
        return phrase("Yes") if value else phrase("No")
    if value in (None, "", [], {}):
        return phrase("(none)") if value is None else phrase("(empty)")
    return json.dumps(value, ensure_ascii=False)


def _complaint(error: jsonschema_rs.ValidationError) -> Complaint:
    keyword, about = error.kind.name, error.kind.as_dict()
    if about.get("format") in ("date", "email"):
        keyword = about["format"]
    return Complaint(
        _place(error), error.message, in_plain_words(keyword, about.get("limit", about.get("multiple_of")))
    )


def _is_about_another(error: jsonschema_rs.ValidationError, argument: str) -> bool:
    return error.instance_path[0] != argument if error.instance_path else error.kind.name == "required"


def _place(error: jsonschema_rs.ValidationError) -> str:
    return ".".join(map(str, error.instance_path))
