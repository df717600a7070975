"""Searching the audit log. It has no index for most filters, because each one would slow every proposal."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from uuid import UUID

from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from audit import periods
from audit.models import Entry
from opsconsole.operations.models import Agent, Operation
from opsconsole.people.models import User
from opsconsole.text.folding import lowered
from opsconsole.text.search import in_any_case, matches, matching
from opsconsole.type_aliases import Label

from .. import queues
from ..pages import PAGE_SIZE, STRETCH, SearchForm, as_id, stretch_of
from .action_labels import SERVICES
from .timeline import Event, events_of

LONG_STRETCH = 100_000  # entries that one page looks through when it compares only their columns
BATCH = 1000
FEW_OPERATIONS = 1000
PERIOD = {"since", "until"}
MOST_OFFERED = 500  # names that a filter suggests


def _text(label: Label, **attributes: object) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=200, widget=forms.TextInput(attributes))


def _moment(label: Label) -> forms.DateTimeField:
    return forms.DateTimeField(label=label, required=False, widget=forms.DateTimeInput({"type": "datetime-local"}))


class Filters(SearchForm):
    operation = forms.UUIDField(label=_("Operation"), required=False)
    contract = _text(_("Subject"), list="subjects")  # of any kind; saved addresses have this name
    actor = _text(_("Actor"), list="actors")
    agent = _text(_("Agent"), list="agents")
    action = _text(_("Action"), list="actions")
    outcome = _text(_("Outcome"), list="outcomes")
    since = _moment(_("From"))
    until = _moment(_("Before"))

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until <= since:
            self.add_error("until", _("The period has to end after it begins."))

    @property
    def recorded(self) -> dict[str, object]:
        """What an export's entry says of them. Words and actors may be names, which no erasure would find there."""
        chosen = self.chosen | {name: True for name in ("q", "actor") if name in self.chosen}
        return {"subject" if name == "contract" else name: value for name, value in chosen.items()}

    @property
    def described(self) -> list[tuple[Label, object]]:
        """The label and value of each chosen filter, but for the period."""
        return [(each.label, self.chosen[each.name]) for each in self if each.name in self.chosen.keys() - PERIOD]

    def period(self) -> QuerySet[Entry]:
        return Entry.objects.filter(periods.written(self.chosen.get("since"), self.chosen.get("until")))

    def entries(self) -> QuerySet[Entry]:
        if not self.is_valid():
            return Entry.objects.none()
        return self.period().filter(*(CONDITIONS[name](self.chosen[name]) for name in CONDITIONS.keys() & self.chosen))

    def events(self, found: list[Entry]) -> list[Event]:
        """The events of what `entries` found, but none that was found by words which have been masked since."""
        events, words = events_of(found), self.chosen.get("q")
        if not words or as_id(words):
            return events
        return [each for each in events if not each.masked_since or matches(words, each.details, each.entry.action)]


def _words(words: str) -> Q:
    return Q(operation=id) | Q(id=id) if (id := as_id(words)) else matching(words, "details", "action")


def _actor(name: str) -> Q:
    """A person's, an agent's or a service's name, or an actor as entries hold it, such as user:7."""
    users = (f"user:{id}" for id in User.objects.filter(in_any_case("username", name)).values_list("pk", flat=True))
    agents = (f"agent:{id}" for id in Agent.objects.filter(in_any_case("name", name)).values_list("pk", flat=True))
    code = lowered(name)
    services = (actor for actor, words in SERVICES.items() if lowered(str(words)) == code)
    return Q(actor__in=[name, code, f"service:{code.replace(' ', '-')}", *services, *users, *agents])


def _agent(name: str) -> Q:
    """An agent with few operations is found through them, by index. Its entries alone would take the whole log."""
    own = queues.proposed_by(name)
    operations = list(Operation.objects.filter(own).values_list("id", flat=True)[: FEW_OPERATIONS + 1])
    return own if operations[FEW_OPERATIONS:] else own & (Q(operation=None) | Q(operation__in=operations))


def suggestions() -> dict[str, list[str]]:
    """What each of these lists offers to its filter. The subjects are those of the latest operations."""
    agents = list(Agent.objects.order_by("name").values_list("name", flat=True)[:MOST_OFFERED])
    users = User.objects.order_by("-is_active", "username").values_list("username", flat=True)[:MOST_OFFERED]
    subjects = set(Operation.objects.order_by("-id").values_list("subject", flat=True)[:MOST_OFFERED]) - {""}
    return {"agents": agents, "actors": [*users, *agents, *map(str, SERVICES.values())], "subjects": sorted(subjects)}


CONDITIONS: dict[str, Callable[..., Q]] = {
    "q": _words,
    "operation": lambda id: Q(operation=id),
    "contract": lambda subject: Q(operation__in=Operation.objects.filter(queues.about(subject)).values("id")),
    "actor": _actor,
    "agent": _agent,
    "action": lambda action: Q(action=lowered(action)) | Q(action__startswith=f"{lowered(action)}."),
    "outcome": lambda outcome: Q(outcome=lowered(outcome)),
}


@dataclass(frozen=True, slots=True)
class Found:
    entries: list[Entry]
    older: UUID | None  # where the next page begins
    looked_back_to: Entry | None  # set if the page ends because its scan reached the limit


def newest(filters: Filters, before: UUID | None) -> Found:
    entries, edge = filters.entries().filter(Q(pk__lt=before) if before else Q()), None
    if size := _stretch_for(filters.chosen):
        stretch, edge = stretch_of(filters.period(), before, size)
        entries = entries.filter(stretch)
    rows = list(entries.order_by("-id")[: PAGE_SIZE + 1])
    if rows[PAGE_SIZE:]:
        return Found(rows[:PAGE_SIZE], rows[PAGE_SIZE - 1].id, None)
    return Found(rows, edge, Entry.objects.only("at").filter(pk=edge).first() if edge else None)


def _stretch_for(chosen: Mapping[str, object]) -> int | None:
    """How many entries one page may scan, or None if an index finds them."""
    if chosen.keys() & {"operation", "contract"} or chosen.keys() <= PERIOD:
        return None
    if "q" not in chosen:
        return LONG_STRETCH
    return None if as_id(str(chosen["q"])) else STRETCH


def batches(entries: QuerySet[Entry]) -> Iterator[list[Entry]]:
    """All matching entries in batches, oldest first, with no transaction held."""
    after = Q()
    while batch := list(entries.filter(after).order_by("id")[:BATCH]):
        yield batch
        after = Q(pk__gt=batch[-1].id)


def operations_of(entries: list[Entry]) -> QuerySet[Operation]:
    return Operation.objects.filter(pk__in={entry.operation for entry in entries if entry.operation})
