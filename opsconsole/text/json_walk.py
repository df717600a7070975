"""Walking a JSON value. A leaf is a value with nothing inside it, and the names of members are not leaves."""

from collections.abc import Callable, Iterator
from typing import cast

from opsconsole.type_aliases import JsonValue


def leaves(value: JsonValue) -> Iterator[JsonValue]:
    if value and isinstance(value, (dict, list, tuple)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    else:
        yield value


def strings(value: JsonValue) -> Iterator[str]:
    return (each for each in leaves(value) if isinstance(each, str))


def map_strings[V: JsonValue](value: V, change: Callable[[str], str]) -> V:
    if isinstance(value, dict):
        return cast(V, {name: map_strings(each, change) for name, each in value.items()})
    if isinstance(value, (list, tuple)):
        return cast(V, [map_strings(each, change) for each in value])
    return cast(V, change(value)) if isinstance(value, str) else value
