"""Refusing an argument that a tool's schema does not name. JSON Schema would let it through to the receiver."""

from collections.abc import Iterator

import jsonschema_rs

from opsconsole.phrases import phrase
from opsconsole.tools import Json, JsonValue
from opsconsole.tools.argument_errors import Complaint
from opsconsole.tools.sensitivity import pointed_at

IN_PLACE = ("allOf", "anyOf", "oneOf", "if", "then", "else")  # their subschemas describe the same object
ABOUT_OTHERS = ("additionalProperties", "unevaluatedProperties", "propertyNames")


class ArgumentNames:
    def __init__(self, document: Json) -> None:
        parts = list(_parts(document, document, set()))
        self._takes_others = any(part.get(keyword, False) is not False for part in parts for keyword in ABOUT_OTHERS)
        self._named = {name for part in parts for name in (*part.get("properties", ()), *part.get("required", ()))}
        self._patterns = [
            jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=jsonschema_rs.RegexOptions())
            for part in parts
            for pattern in part.get("patternProperties", ())
        ]

    def complaints(self, arguments: Json) -> list[Complaint]:
        others = () if self._takes_others else sorted(arguments.keys() - self._named)
        return [
            Complaint(name, phrase("This tool has no such argument"))
            for name in others
            if not any(pattern.is_valid(name) for pattern in self._patterns)
        ]


def _parts(schema: JsonValue, document: Json, seen: set[int]) -> Iterator[Json]:
    """A schema, and each subschema that applies to the same value."""
    if isinstance(schema, list):
        for each in schema:
            yield from _parts(each, document, seen)
    elif isinstance(schema, dict) and id(schema) not in seen:
        seen.add(id(schema))
        yield schema
        target = pointed_at(document, schema["$ref"]) if "$ref" in schema else None
        dependent = [*schema.get("dependentSchemas", {}).values(), *schema.get("dependencies", {}).values()]
        yield from _parts([target, *dependent, *map(schema.get, IN_PLACE)], document, seen)
