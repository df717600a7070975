"""Tools that only read. They answer at once and make no operation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pydantic

from opsconsole.complaints import from_pydantic
from opsconsole.operations.agents import Caller
from opsconsole.tools import InvalidArguments, Json


@dataclass(frozen=True, slots=True)
class Reader:
    """Every agent is offered it, so `read` keeps to the caller's scope or raises a `Refusal`."""

    name: str
    description: str
    Arguments: type[pydantic.BaseModel]
    read: Callable[[Caller, Any], Json]

    def validate(self, arguments: Json) -> Any:
        try:
            return self.Arguments.model_validate(arguments)
        except pydantic.ValidationError as error:
            raise InvalidArguments(*map(from_pydantic, error.errors())) from None


registered: dict[str, Reader] = {}


def register(*readers: Reader) -> None:
    registered.update((reader.name, reader) for reader in readers)
