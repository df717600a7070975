"""The decision chains of one operation or of a period, to read on paper."""

from collections import defaultdict
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from audit.models import Entry
from opsconsole.operations.models import Operation

from . import search, timeline

PART = 1000  # entries; a longer report continues in another part
DECISIONS = ("approval.approved", "approval.rejected", "approval.standing")


@dataclass(frozen=True, slots=True)
class Chain:
    id: UUID
    operation: Operation | None  # None once it has been purged
    events: list[timeline.Event]

    @property
    def decisions(self) -> list[timeline.Event]:
        return [event for event in self.events if event.entry.action in DECISIONS]

    @property
    def is_whole(self) -> bool:
        return bool(self.operation and self.operation.entries <= len(self.events))


@dataclass(frozen=True, slots=True)
class AuditReport:
    chains: list[Chain]
    others: list[timeline.Event]  # what belongs to no operation
    entries: list[Entry]
    continues_after: UUID | None


def part_of(filters: search.Filters, after: UUID | None) -> AuditReport:
    found = list(filters.entries().filter(Q(pk__gt=after) if after else Q()).order_by("id")[: PART + 1])
    shown, events = [], defaultdict(list)
    for event in filters.events(found[:PART]):
        shown.append(event.entry)
        events[event.entry.operation].append(event)
    others = events.pop(None, [])
    operations = search.operations_of(shown).select_related("agent", "requester").in_bulk()
    chains = [
        Chain(id, operations.get(id), sorted(its, key=lambda event: event.entry.position or 0))
        for id, its in events.items()
        if id
    ]
    return AuditReport(chains, others, shown, found[PART - 1].id if found[PART:] else None)
