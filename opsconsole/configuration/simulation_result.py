"""What a simulation has found, in the words that the command and the rule's page share."""

from collections import deque
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from opsconsole.operations.models import Operation

EXAMPLES = 10


@dataclass(slots=True)
class Found:
    """How many operations there are of one kind, and the newest few."""

    count: int = 0
    ids: deque[UUID] = field(default_factory=lambda: deque(maxlen=EXAMPLES))

    def add(self, id: UUID) -> None:
        self.count += 1
        self.ids.append(id)

    @property
    def examples(self) -> QuerySet[Operation]:
        return Operation.objects.filter(pk__in=self.ids).order_by("-pk")


@dataclass(slots=True)
class Simulation:
    days: int
    operations: int
    erased: int  # not tried, since their arguments are gone
    stricter: Found = field(default_factory=Found)
    denied: Found = field(default_factory=Found)
    looser: Found = field(default_factory=Found)
    looser_but_rejected: Found = field(default_factory=Found)  # these two would have met no person
    looser_but_edited: Found = field(default_factory=Found)
    # Open work, of any age.
    unapprovable: Found = field(default_factory=Found)
    asked_again: Found = field(default_factory=Found)
    still_waiting: Found = field(default_factory=Found)
    withheld: Found = field(default_factory=Found)

    @property
    def summary(self) -> str:
        counts = {"days": self.days, "operations": self.operations, "erased": self.erased}
        tried = _("Days looked back: %(days)d. Operations tried: %(operations)d.")
        erased = _("Erased, and so not tried: %(erased)d.") if self.erased else ""
        basis = _("The figures compare with the rules in force, and leave out what a sample would have caught.")
        return " ".join(filter(None, (tried, erased, basis))) % counts

    @property
    def sections(self) -> list[tuple[str, list[tuple[str, Found]]]]:
        past = [
            (_("Let through, though a person rejected it"), self.looser_but_rejected),
            (_("Let through, though it was edited or replaced"), self.looser_but_edited),
            (_("Asked for less approval, counting those above"), self.looser),
            (_("Asked for more approval"), self.stricter),
            (_("Denied"), self.denied),
        ]
        waiting = [
            (_("Can no longer be approved"), self.unapprovable),
            (_("Approval starts again"), self.asked_again),
            (_("Has passed the gate, but its next call is stopped"), self.withheld),
            (_("Would pass if proposed now, but keeps waiting"), self.still_waiting),
        ]
        return [(_("What it would have done"), past), (_("What it does to waiting work"), waiting)]
