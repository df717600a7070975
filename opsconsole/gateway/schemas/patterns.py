"""Matching a schema's patterns so that no argument can stall the server.

Most patterns match in linear time. Those that look around or refer back cannot, so they share a time limit.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass

import jsonschema_rs
import regex
from jsonschema_rs import FancyRegexOptions, RegexOptions, Validator

from opsconsole.phrases import phrase
from opsconsole.tools import InvalidArguments, Json, JsonValue
from opsconsole.tools.argument_errors import Complaint
from opsconsole.tools.validation_cost import objects_in

SECONDS = 0.5  # for all the values of one call
# The validator matches `patternProperties` itself and has no clock. These two limits bound that work instead.
LONGEST_NAME = 500
MOST_BACKTRACKS = 2000

TOKEN = regex.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]|\$", regex.DOTALL)
RESPELLED = {"$": r"\Z", r"\k": r"\g"}  # from JavaScript's dialect; Python's $ would allow a last line break


@dataclass(slots=True)
class Allowance:
    seconds: float = SECONDS


_allowance: ContextVar[Allowance] = ContextVar("allowance")


class Pattern:
    """The `pattern` keyword."""

    def __init__(self, parent_schema: object, value: str, schema_path: object = None) -> None:
        self._text, self._linear = value, _linear(value)
        if not self._linear:
            jsonschema_rs.validator_for({"pattern": value}, pattern_options=FancyRegexOptions())  # its syntax and size
            dialect = regex.UNICODE if r"\p{" in value.lower() else regex.ASCII  # \d and \w are ASCII in JavaScript
            self._compiled = regex.compile(TOKEN.sub(lambda each: RESPELLED.get(each[0], each[0]), value), dialect)

    def matches(self, text: str) -> bool:
        if self._linear:
            return self._linear.is_valid(text)
        allowance, started = _allowance.get(Allowance()), time.thread_time()
        try:
            found = allowance.seconds > 0 and self._compiled.search(text, timeout=allowance.seconds)
        except TimeoutError:
            found, allowance.seconds = None, 0
        allowance.seconds -= time.thread_time() - started
        return bool(found)

    def validate(self, instance: object) -> None:
        if isinstance(instance, str) and not self.matches(instance):
            raise ValueError(f'The value does not match "{self._text}"')


class Patterns:
    """How one schema's patterns are matched."""

    def __init__(self, document: Json) -> None:
        objects = list(objects_in(document))
        of_values = [each["pattern"] for each in objects if isinstance(each.get("pattern"), str)]
        of_names = [name for each in objects if isinstance(by := each.get("patternProperties"), dict) for name in by]
        self._names_are_linear = all(map(_linear, of_names))
        self._are_linear = self._names_are_linear and all(map(_linear, of_values))

    @property
    def options(self) -> Json:
        """For `jsonschema_rs.validator_for`."""
        engine = RegexOptions() if self._names_are_linear else FancyRegexOptions(backtrack_limit=MOST_BACKTRACKS)
        return {"pattern_options": engine} | ({} if self._are_linear else {"keywords": {"pattern": Pattern}})

    def time_limit(self) -> AbstractContextManager[None]:
        return nullcontext() if self._are_linear else time_limit()

    def check_names(self, value: JsonValue) -> None:
        if not self._names_are_linear and any(len(name) > LONGEST_NAME for each in objects_in(value) for name in each):
            raise InvalidArguments(Complaint("", phrase("Use shorter names")))


@contextmanager
def time_limit() -> Iterator[None]:
    """Refuse the arguments if matching runs out of time. To say "no match" would let them pass a `not`."""
    token = _allowance.set(allowance := Allowance())
    try:
        yield
    finally:
        _allowance.reset(token)
    if allowance.seconds <= 0:
        raise InvalidArguments(Complaint("", phrase("A value takes too long to match with its pattern. Shorten it")))


def _linear(pattern: str) -> Validator | None:
    try:
        return jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=RegexOptions())
    except jsonschema_rs.ValidationError:
        return None
