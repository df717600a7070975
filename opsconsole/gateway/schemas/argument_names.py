"""Refusing an argument that a tool's schema does not name. JSON Schema would let it through to the receiver."""

from opsconsole.phrases import phrase
from opsconsole.tools import Json
from opsconsole.tools.argument_errors import Complaint
from opsconsole.tools.subschemas import names_of, parts_of

from .patterns import Pattern, time_limit

ABOUT_OTHERS = ("additionalProperties", "unevaluatedProperties", "propertyNames")


class ArgumentNames:
    def __init__(self, document: Json) -> None:
        parts = list(parts_of(document, document))
        self._takes_others = any(part.get(keyword, False) is not False for part in parts for keyword in ABOUT_OTHERS)
        self._named = {name for part in parts for name in names_of(part)}
        self._patterns = [Pattern(part, pattern) for part in parts for pattern in part.get("patternProperties", ())]

    def complaints(self, arguments: Json) -> list[Complaint]:
        if self._takes_others or not (others := sorted(arguments.keys() - self._named)):
            return []
        with time_limit():
            unnamed = [name for name in others if not any(pattern.matches(name) for pattern in self._patterns)]
        return [Complaint(name, phrase("This tool has no such argument")) for name in unnamed]
