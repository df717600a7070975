"""Duplicate rules: finding an earlier operation that a call repeats or resembles, or that was rejected."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct

from opsconsole.store.change import Change
from opsconsole.tools import Plan, Tool

from .. import idempotency, plans, tool_registry
from ..idempotency import Kind, Slot
from ..models import Key, Operation
from ..states import State
from . import key_recipes


class Found(Struct, frozen=True):
    """The earlier operations that a call matches. The first field that is set decides."""

    same: Operation | None = None  # it has the business key, and equal arguments
    rival: Operation | None = None  # it has the business key, and other arguments
    rejected: Operation | None = None
    suspected: Operation | None = None  # a person has to say whether it is the same


class Search:
    """The duplicate check of one planned call: the keys to look up, what was found, and the keys to take."""

    def __init__(self, tool: Tool, plan: Plan, requester_id: int, fingerprints: Iterable[str]) -> None:
        """`fingerprints` are of other ways to write the plan's arguments, such as the way that they were proposed."""
        self._tool, self._plan, self._requester_id = tool, plan, requester_id
        planned = idempotency.fingerprint(plan.tool, plan.arguments)
        self.fingerprints = list(dict.fromkeys([*fingerprints, planned]))
        self.business = idempotency.business_key(plan)
        self.rejections = [idempotency.rejection_key(each, self.business) for each in self.fingerprints]

        needed = key_recipes.needed(tool, plan)
        content = idempotency.content_key(planned, requester_id)
        self._by_recipe = {
            parts: made
            for parts in key_recipes.known(tool.name)
            if (made := content if parts.kind == Kind.CONTENT else key_recipes.digest(parts, plan))
        }
        self._compared = {self._by_recipe[parts]: parts for parts in needed if parts in self._by_recipe}
        self.wanted = {self.business: Kind.BUSINESS} if self.business else {}
        self.wanted |= {digest: parts.kind for digest, parts in self._compared.items()}
        if Kind.CONTENT in self.wanted.values():
            self.wanted |= {idempotency.content_key(each, requester_id): Kind.CONTENT for each in self.fingerprints}
        self.wanted |= dict.fromkeys(self.rejections, Kind.REJECTION)

    def found(self, slots: dict[str, Slot], now: datetime) -> Found:
        if not any(slot.holders for slot in slots.values()):
            return Found()
        rival = suspected = None
        for digest, key in self._holders(slots, Kind.BUSINESS):
            earlier, parts = key.operation, self._compared.get(digest)
            if parts and not parts.names:  # equal arguments, under a key that is more than its arguments
                if earlier.erased or idempotency.business_key(earlier.plan) != self.business:
                    suspected = suspected or (None if plans.keeps_its_key(self._tool, earlier) else earlier)
            elif not idempotency.taken_by(earlier):
                suspected = suspected or earlier
            elif idempotency.fingerprints_of(earlier).intersection(self.fingerprints) and self._answered_by(earlier):
                return Found(same=earlier)
            elif not key.lifted_at and self._surely_the_same(earlier, by_recipe=bool(parts)):
                rival = rival or earlier
            else:  # also under a key that an edit has left behind: its operation now does something else
                suspected = suspected or earlier
        # Without a business key nothing says that two people mean the same thing.
        rejections = self._holders(slots, Kind.REJECTION)
        binding = [key.operation for _, key in rejections if self.business or key.user_id == self._requester_id]
        alike = (key.operation for _, key in self._holders(slots, Kind.LOOKALIKE))
        equal = filter(None, (_suspect(each, now) for each in self._slots(slots, Kind.CONTENT)))
        suspected = suspected or next(alike, None) or next(equal, None) or next(iter(binding), None)
        return Found(rival=rival, rejected=next(filter(self._answered_by, binding), None), suspected=suspected)

    def to_take(self, slots: dict[str, Slot]) -> list[Slot]:
        """The keys to store: the call's own, and one for each recipe that its tool has had."""
        taking = {made: Slot(parts.kind, made) for parts, made in self._by_recipe.items()}
        taking |= {digest: slots[digest] for digest, kind in self.wanted.items() if kind != Kind.REJECTION}
        needless = {made for parts, made in self._by_recipe.items() if key_recipes.is_own(parts, self._plan)}
        return [slot for digest, slot in taking.items() if digest not in needless]

    def former_keys(self) -> set[str]:
        """The call's keys under its tool's other recipes. A call that only the journal knows was given no newer one."""
        others = {parts: made for parts, made in self._by_recipe.items() if made not in self._compared}
        return {key_recipes.business_key_by(parts, self._plan) or made for parts, made in others.items()}

    def _answered_by(self, earlier: Operation) -> bool:
        """Whether an operation that has had this call's arguments still answers it. It may have others by now."""
        if not (earlier.progress.edited or earlier.progress.replaced):
            return True
        if idempotency.fingerprint(earlier.tool, earlier.plan.arguments) in self.fingerprints:
            return True
        if earlier.progress.replaced:  # the agent took them back itself, so it may well mean something new
            return False
        # Those who had asked for them may not know of the edit, and are trying again.
        had_joined = earlier.keys.filter(user=self._requester_id, fingerprint__in=self.fingerprints)
        return earlier.requester_id == self._requester_id or had_joined.exists()

    def _surely_the_same(self, earlier: Operation, *, by_recipe: bool) -> bool:
        if by_recipe and tool_registry.coded(self._tool.name):  # its code might have given the earlier call no such key
            return False
        return earlier.erased or self._tool.is_same(self._plan, earlier.plan)

    def _slots(self, slots: dict[str, Slot], kind: Kind) -> list[Slot]:
        return [slots[digest] for digest, each in self.wanted.items() if each == kind]

    def _holders(self, slots: dict[str, Slot], kind: Kind) -> Iterator[tuple[str, Key]]:
        return ((slot.digest, key) for slot in self._slots(slots, kind) for key in slot.holders)


def rejections_of(operation: Operation) -> list[str]:
    """The keys under which a rejection is stored: one for each version of the arguments."""
    business = idempotency.business_key(operation.plan)
    planned = idempotency.fingerprint(operation.tool, operation.plan.arguments)
    others = operation.progress.versions or [idempotency.rejection_key(operation.fingerprint, business)]
    return sorted({idempotency.rejection_key(planned, business), *others})


def remember_rejection(change: Change, operation: Operation) -> None:
    for digest in rejections_of(operation):
        idempotency.take_for(change, Slot(Kind.REJECTION, digest), operation)


def rejected_alike(operation: Operation) -> set[Operation]:
    """This operation and the others whose rejection would still block a repeat of it."""
    own = Key.objects.filter(operation=operation, kind=Kind.REJECTION).values_list("digest", flat=True)
    standing = (
        key for slot in idempotency.look_up(dict.fromkeys(own, Kind.REJECTION)).values() for key in slot.holders
    )
    return {key.operation for key in standing if operation.plan.business_key or key.user_id == operation.requester_id}


def _suspect(slot: Slot, now: datetime) -> Operation | None:
    """The holder of this key that a call may duplicate: one that is live, undone, or has an alert."""
    for key in slot.holders:
        undone = key is slot.holder and key.operation.state == State.COMPENSATED
        if undone or key.operation.alert or idempotency.live(key, now):
            return key.operation
    return None
