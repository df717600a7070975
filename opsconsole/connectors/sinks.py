"""Where a page's rows go. A pack registers its own."""

from collections.abc import Callable
from dataclasses import dataclass

from opsconsole.tools import Json

from .models import Connector

type Cells = dict[str, str]


@dataclass(frozen=True, slots=True)
class Delivery:
    connector: Connector
    rows: list[Cells]
    disputed: dict[str, set[str]]  # by key, the fields on which another page of this sync disagrees
    learned: Json  # the sink may add to it, and gets it back with the next page
    source: Json  # for the audit log


@dataclass(frozen=True, slots=True)
class Sink:
    name: str
    fields: tuple[str, ...]
    key: str  # the field that names a row
    store: Callable[[Delivery], None]  # in the checkpoint's transaction; raises a Refusal to fail the page


sinks: dict[str, Sink] = {}


def register(*added: Sink) -> None:
    sinks.update((sink.name, sink) for sink in added)
