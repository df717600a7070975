"""Which arguments are personal, confidential or secret, and finding their values again in text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast
from urllib.parse import quote, quote_plus, unquote

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from opsconsole.text.folding import lowered
from opsconsole.type_aliases import Json, JsonValue

KEYWORD = "x-sensitivity"
LEVELS = PERSONAL, CONFIDENTIAL, SECRET = "personal", "confidential", "secret"  # the last is the strictest
MASK = "••••"
STAND_IN = re.compile(r"~secret-[0-9a-f]{24}~")  # what a plan has in a secret's place; safe in a URL

SHORTEST_SOUGHT = 3
DISTINCTIVE = 8  # a shorter value counts only as a whole word

type Path = tuple[str | int, ...]
type Node = tuple[Json, Any]  # a document, and one of its subschemas

_BRANCHES = ("allOf", "anyOf", "oneOf", "then", "else")


class Marks:
    """A schema's marks. One on a list or an object covers all inside it, and one in any branch of a choice counts."""

    def __init__(self, *documents: Json) -> None:
        self._roots: list[Node] = [(each, each) for each in documents if KEYWORD in json.dumps(each, default=str)]

    def __bool__(self) -> bool:
        return bool(self._roots)

    def found(self, arguments: JsonValue) -> dict[Path, str]:
        """The level of each single value that has one. The arguments need not be valid."""
        return dict(_found(arguments, self._roots, (), -1)) if self._roots else {}

    def masked[V: JsonValue](self, arguments: V) -> V:
        """The arguments with marked values masked. Secrets' stand-ins stay, since they reveal nothing."""
        return replaced(arguments, self.found(arguments), mask)


class Redactor:
    """Replaces values wherever text repeats them, in any case and in JSON or URL spelling, in one pass."""

    def __init__(self, replacements: Iterable[tuple[Any, str]]) -> None:
        by_spelling = {lowered(each): new for value, new in replacements for each in _spellings(value)}
        long = {old: new for old, new in by_spelling.items() if len(old) >= DISTINCTIVE}
        short = {old: new for old, new in by_spelling.items() if old not in long}
        self._searches = [
            (AhoCorasick(list(sought), kind, implementation=Implementation.NoncontiguousNFA), [*sought.values()], words)
            for sought, kind, words in ((long, MatchKind.LeftmostLongest, False), (short, MatchKind.Standard, True))
            if sought
        ]

    def __call__(self, text: str) -> str:
        folded = lowered(text)
        spans = sorted(
            (start, -end, new[index])
            for search, new, words in self._searches
            for index, start, end in search.find_matches_as_indexes(folded, overlapping=words)
            if not (words and (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()))
        )
        parts, done = [], 0
        for start, minus_end, replacement in spans:
            if -minus_end > done:
                parts += [text[done:start], replacement]
                done = -minus_end
        return "".join(parts) + text[done:]


def mask(value: JsonValue) -> JsonValue:
    return value if is_stand_in(value) else MASK


def is_stand_in(value: JsonValue) -> bool:
    return isinstance(value, str) and STAND_IN.fullmatch(value) is not None


def value_at(value: Any, path: Path) -> Any:
    for part in path:
        value = value[part]
    return value


def replaced[V: JsonValue](value: V, paths: Iterable[Path], change: Callable[[JsonValue], JsonValue]) -> V:
    """A copy in which the single values at these paths have gone through `change`."""
    wanted = set(paths)

    def copy(each: JsonValue, path: Path) -> JsonValue:
        if isinstance(each, dict):
            return {name: copy(member, (*path, name)) for name, member in each.items()}
        if isinstance(each, list):
            return [copy(member, (*path, index)) for index, member in enumerate(each)]
        return change(each) if path in wanted else each

    return cast(V, copy(value, ())) if wanted else value


def pointed_at(document: Json, reference: str) -> JsonValue:
    """What a `$ref` such as #/$defs/payee names, or None."""
    first, *parts = unquote(reference).split("/")
    target: JsonValue = document if first == "#" else None
    for part in parts:
        if isinstance(target, list):
            target = {str(index): each for index, each in enumerate(target)}
        target = target.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def item_schema(schema: Json, index: int) -> JsonValue:
    leading = schema.get("prefixItems", ())
    return leading[index] if index < len(leading) else schema.get("items")


def _found(value: JsonValue, nodes: list[Node], path: Path, rank: int) -> Iterator[tuple[Path, str]]:
    nodes = _applying(nodes)
    rank = max([rank, *(LEVELS.index(schema[KEYWORD]) for _document, schema in nodes if KEYWORD in schema)])
    if not isinstance(value, dict | list):
        if rank >= 0 and value not in (None, ""):
            yield path, LEVELS[rank]
    elif nodes or rank >= 0:
        for part, each in value.items() if isinstance(value, dict) else enumerate(value):
            inner = [(document, below) for document, schema in nodes for below in _below(schema, part)]
            yield from _found(each, inner, (*path, part), rank)


def _applying(nodes: list[Node]) -> list[Node]:
    """These subschemas, and all that they refer to or branch into."""
    waiting, seen = list(nodes), dict[int, Node]()
    while waiting:
        document, schema = waiting.pop()
        if isinstance(schema, list):
            waiting += [(document, each) for each in schema]
        elif isinstance(schema, dict) and id(schema) not in seen:
            seen[id(schema)] = document, schema
            waiting += [(document, schema[name]) for name in _BRANCHES if name in schema]
            waiting += [(document, each) for each in schema.get("dependentSchemas", {}).values()]
            if "$ref" in schema:
                waiting.append((document, pointed_at(document, schema["$ref"])))
    return list(seen.values())


def _below(schema: Json, part: str | int) -> list[Any]:
    if isinstance(part, int):
        return [item_schema(schema, part)]
    return [schema.get("properties", {}).get(part, schema.get("additionalProperties"))]


def reachable(document: Json) -> set[int]:
    """The ids of the subschemas in which a mark takes effect."""
    reached, waiting = set[int](), [document]
    while fresh := [each for _, each in _applying([(document, waiting)]) if id(each) not in reached]:
        reached.update(map(id, fresh))
        waiting = [each.get(name) for each in fresh for name in ("items", "prefixItems", "additionalProperties")]
        waiting += [member for each in fresh for member in each.get("properties", {}).values()]
    return reached


def _spellings(value: JsonValue) -> set[str]:
    text = str(value).strip()
    if isinstance(value, bool) or len(text) < SHORTEST_SOUGHT:
        return set()
    in_json = json.dumps(text)[1:-1]
    escaped = json.dumps(text, ensure_ascii=False)[1:-1], in_json, in_json.replace("/", "\\/"), repr(text)[1:-1]
    return {text, *escaped, quote(text, safe=""), quote(text), quote_plus(text)}
