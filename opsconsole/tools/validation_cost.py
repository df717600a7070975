"""What checking a value against a JSON Schema can cost, worked out before it is checked.

Validators try every branch of a choice. Where the branches lead back to the choice, each level of nesting multiplies
the work, and a few hundred bytes can take all the memory there is.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import msgspec

from opsconsole.type_aliases import Json, JsonValue

from .sensitivity import pointed_at

MOST_STEPS = 100_000  # a fraction of a second, and some tens of megabytes
CHARACTERS_A_STEP = 500

SAME_VALUE = ("allOf", "anyOf", "not", "if", "then", "else")
EACH_ITEM = ("items", "additionalItems", "unevaluatedItems", "contains")
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


class ValidationCost:
    """An upper bound. A step is one subschema tried on one value."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self._objects = list(objects_in(document))
        self._targets: dict[str, Sequence[JsonValue]] = {}

    def too_high_for_pydantic(self, value: JsonValue) -> bool:
        """Pydantic writes `oneOf` for a union with a discriminator, of which it tries one branch."""
        return not _is_slight(value) and self._steps(value, max, _own_size) > MOST_STEPS

    def too_high_to_explain(self, value: JsonValue) -> bool:
        """Each error of jsonschema-rs holds a copy of the value that it is about."""
        sizes: dict[int, int] = {}
        return self._steps(value, sum, lambda each: _whole_size(each, sizes)) > MOST_STEPS

    def _steps(
        self, whole: JsonValue, one_of: Callable[[list[float]], float], size: Callable[[JsonValue], int]
    ) -> float:
        known: dict[tuple[int, int], float] = {}

        def steps(schema: JsonValue, value: JsonValue) -> float:
            if isinstance(schema, list):
                return sum(steps(each, value) for each in schema)
            if not isinstance(schema, dict):
                return size(value) if schema is False else 0
            if (pair := (id(schema), id(value))) not in known:
                if len(known) > MOST_STEPS:
                    raise OverflowError
                known[pair] = 0  # references may go round in a circle
                branches = one_of([0, *(steps(each, value) for each in _listed(schema.get("oneOf")))])
                inner = sum(steps(each, value) for each in self._beside(schema))
                inner += sum(steps(each, member) for each, member in _below(schema, value))
                known[pair] = size(value) * (1 + _missing(schema, value)) + branches + inner
            return known[pair]

        try:
            return steps(self._document, whole)
        except (OverflowError, RecursionError):
            return math.inf

    def _beside(self, schema: Json) -> Iterator[JsonValue]:
        """The subschemas that apply to the same value."""
        yield from (schema[name] for name in SAME_VALUE if name in schema)
        for name in ("dependentSchemas", "dependencies"):
            yield from schema.get(name, {}).values()
        yield from (self._named_by(schema[name]) for name in REFERENCES if name in schema)

    def _named_by(self, reference: str) -> Sequence[JsonValue]:
        """Every subschema that a `$ref` could name, under any `$id`."""
        if reference not in self._targets:
            fragment = reference.partition("#")[2]
            bases = [self._document, *filter(_has_id, self._objects[1:])]
            anchored = [each for each in self._objects if fragment and fragment in anchors(each)]
            self._targets[reference] = anchored or [pointed_at(base, f"#{fragment}") for base in bases]
        return self._targets[reference]


def objects_in(value: JsonValue) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from objects_in(each)


def _has_id(schema: Json) -> bool:
    return isinstance(schema.get("$id", schema.get("id")), str)


def anchors(schema: Json) -> list[str]:
    return [str(schema.get(name, "")).removeprefix("#") for name in ("$anchor", "$dynamicAnchor", "$id", "id")]


def _below(schema: Json, value: JsonValue) -> Iterator[tuple[JsonValue, JsonValue]]:
    """Each member of the value, with the subschemas that may apply to it."""
    if isinstance(value, list):
        for name in ("prefixItems", "items"):
            yield from zip(_listed(schema.get(name)), value, strict=False)
        if for_all := [schema[name] for name in EACH_ITEM if isinstance(schema.get(name), dict | bool)]:
            yield from ((for_all, each) for each in value)
    elif isinstance(value, dict):
        named, by_pattern = schema.get("properties", {}), list(schema.get("patternProperties", {}).values())
        others = [schema[name] for name in ("additionalProperties", "unevaluatedProperties") if name in schema]
        yield from ((named[name], value[name]) for name in named if name in value)
        if by_pattern or others or "propertyNames" in schema:
            for name, each in value.items():
                yield [by_pattern, None if name in named else others], each
                yield schema.get("propertyNames"), name


def _missing(schema: Json, value: JsonValue) -> int:
    """How many required members are absent. Each makes an error."""
    return sum(name not in value for name in _listed(schema.get("required"))) if isinstance(value, dict) else 0


def _is_slight(value: JsonValue) -> bool:
    """Whether the value is too short and flat to be worth measuring, as most are."""
    text = msgspec.json.encode(value)
    return len(text) < 4096 and text.count(b"{") + text.count(b"[") <= 3


def _listed(value: JsonValue) -> list[JsonValue]:
    return value if isinstance(value, list) else []


def _own_size(value: JsonValue) -> int:
    """Long text and long lists take time even where nothing is tried on their parts."""
    return 1 + len(value) // CHARACTERS_A_STEP if isinstance(value, str | list | dict) else 1


def _whole_size(value: JsonValue, known: dict[int, int]) -> int:
    if not isinstance(value, dict | list):
        return _own_size(value)
    if id(value) not in known:
        parts = (*value, *value.values()) if isinstance(value, dict) else value
        known[id(value)] = 1 + sum(_whole_size(each, known) for each in parts)
    return known[id(value)]
