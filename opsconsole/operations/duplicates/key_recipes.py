"""When a tool changes how it tells its calls apart, a repeat of what it did before must still be known.

A recipe says which arguments a key is made of. The first call that needs a new one stores it, and gives the tool's
earlier operations that key before it goes on. From then on every operation of the tool takes a key by each of its
recipes. So it does not matter whether a file or new code made the change, nor whether every process has seen it yet.
"""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q
from msgspec.structs import replace

from opsconsole.phrases import phrase
from opsconsole.sections import take_turn
from opsconsole.store import cache, journal_hooks, rows
from opsconsole.store.change import Change
from opsconsole.text.folding import bare
from opsconsole.tools import Conflict, Plan, Tool

from .. import idempotency
from ..idempotency import Kind, Slot
from ..models import Key, Operation, Recipe
from ..states import WITHOUT_EFFECT, State

BATCH = 1000
STRETCH = 50_000  # of all tools' operations: no index has them by tool, and a statement has a time limit
PATIENCE = 10  # seconds that one call spends on earlier operations; the next call carries on

# Each new operation holds this lock shared while a trigger checks that it has kept to all of its tool's recipes.
WAIT_FOR_PROPOSALS = "SELECT pg_advisory_xact_lock(hashtext('operations.recipe'))"
OUTDATED = "recipes_changed"  # the trigger's error


class Parts(NamedTuple):
    kind: Kind
    names: tuple[str, ...] = ()


class NotReady(Exception):
    def __init__(self, tool: str, parts: Parts) -> None:
        self.tool, self.parts = tool, parts


def needed(tool: Tool, plan: Plan) -> list[Parts]:
    """The recipes by which this call has to be compared with earlier ones."""
    wanted = [Parts(Kind.LOOKALIKE, tuple(tool.lookalike_key))] if tool.lookalike_key else []
    if plan.business_key:
        wanted.append(Parts(Kind.BUSINESS, tool.key_arguments(plan)))
    elif not tool.repeatable:
        wanted.append(Parts(Kind.CONTENT))
    for parts in wanted:
        if not known(tool.name).get(parts):
            raise NotReady(tool.name, parts)
    return wanted


@cache.remembered
def known(tool: str) -> dict[Parts, bool]:
    """Every recipe that a tool has had, and whether it is ready."""
    return {Parts(Kind(each.kind), tuple(each.names)): each.ready for each in Recipe.objects.filter(tool=tool)}


def digest(parts: Parts, plan: Plan) -> str:
    """The business or look-alike key. Empty if the plan lacks one of the arguments."""
    values = {name: plan.arguments.get(name) for name in parts.names} or plan.arguments
    if parts.kind == Kind.LOOKALIKE:
        values = {name: "" if each is None else bare(each) for name, each in values.items()}
        return idempotency.recipe_key(parts.kind, plan.tool, values) if all(values.values()) else ""
    return idempotency.recipe_key(parts.kind, plan.tool, values) if plan.arguments.keys() >= set(parts.names) else ""


def is_own(parts: Parts, plan: Plan) -> bool:
    """Whether this recipe gives the plan's own business key, so that no second key is needed."""
    return parts.kind == Kind.BUSINESS and bool(parts.names) and _rekeyed(parts, plan) == plan


def business_key_by(parts: Parts, plan: Plan) -> str:
    """The business key that the plan would have had while its tool went by this recipe."""
    return idempotency.business_key(_rekeyed(parts, plan))


def slots_of(operation: Operation) -> set[Slot]:
    """The keys that an operation with an effect holds by its tool's recipes. None can be made once it is erased."""
    recipes = () if operation.erased else known(operation.tool)
    return {slot for parts in recipes for slot in _slots(parts, operation, rejected=False)}


def once_ready[T](action: Callable[[], T]) -> T:
    """Run an action, and again after preparing each recipe that it turns out to need."""
    while True:
        try:
            return action()
        except NotReady as wanted:
            _prepare(wanted.tool, wanted.parts)


def store(tool: str, kind: str, names: list[str]) -> Recipe:
    take_turn()
    recipe, is_new = Recipe.objects.get_or_create(tool=tool, kind=kind, names=names)
    if is_new:  # after the commit, whatever was proposed without the recipe is either stored or tried again
        rows.execute(WAIT_FOR_PROPOSALS)
    return recipe


def _prepare(tool: str, parts: Parts) -> None:
    with Change() as change:
        recipe = store(tool, parts.kind, list(parts.names))
        journal_hooks.announce(change)  # or a restore could not tell which keys the forgotten calls went by
    deadline = time.monotonic() + PATIENCE
    while not recipe.ready:
        if time.monotonic() > deadline:
            detail = phrase(
                "The earlier operations of %(tool)s are being given its new key. Try again in a minute.", tool=tool
            )
            raise Conflict("busy", detail)
        with Change() as change:
            take_turn()
            recipe.refresh_from_db()
            if not recipe.ready:
                _advance(change, recipe, parts)
    cache.refresh()


def _advance(change: Change, recipe: Recipe, parts: Parts) -> None:
    ahead = Operation.objects.filter(id__gt=recipe.reached or UUID(int=0)).order_by("id")
    end = ahead.values_list("id", flat=True)[STRETCH - 1 :].first()
    stretch = ahead.filter(id__lte=end) if end else ahead
    batch = list(stretch.filter(_still_matter(parts, change.now), tool=recipe.tool)[:BATCH])
    held = Key.objects.filter(operation__in=batch)
    taken = set(held.values_list("operation", "digest"))
    standing = dict(held.filter(kind=Kind.REJECTION, lifted_at=None).values_list("operation", "created_at"))
    for operation in batch:
        for slot in _slots(parts, operation, rejected=operation.id in standing):
            if (operation.id, slot.digest) not in taken:
                key = idempotency.take_for(change, slot, operation)
                key.created_at = standing.get(operation.id, key.created_at)  # a rejection lasts no longer for this
    recipe.reached = batch[-1].id if len(batch) == BATCH else end
    recipe.ready = recipe.reached is None
    recipe.save()


def _still_matter(parts: Parts, now: datetime) -> Q:
    """The operations that a new proposal could still be a duplicate of."""
    standing = ~Q(state__in=WITHOUT_EFFECT)
    if parts.kind == Kind.CONTENT:
        standing &= Q(ended_at=None) | Q(ended_at__gt=now - idempotency.CONTENT_LASTS) | Q(state=State.COMPENSATED)
    rejected = Q(state=State.REJECTED, ended_at__gt=now - idempotency.REJECTION_LASTS)
    called = Q(state__in=WITHOUT_EFFECT, progress__legs__isnull=False)  # a late answer may yet show an effect
    return (standing | rejected | called | ~Q(alert="")) & ~Q(digest="")


def _slots(parts: Parts, operation: Operation, *, rejected: bool) -> Iterator[Slot]:
    plan, requester = operation.plan, operation.requester_id
    fingerprints = idempotency.fingerprints_of(operation)
    if rejected:
        business = business_key_by(parts, plan)
        yield from (Slot(Kind.REJECTION, idempotency.rejection_key(each, business)) for each in fingerprints)
    elif parts.kind == Kind.CONTENT:
        yield from (Slot(Kind.CONTENT, idempotency.content_key(each, requester)) for each in fingerprints)
    elif not is_own(parts, plan) and (made := digest(parts, plan)):
        yield Slot(parts.kind, made)


def _rekeyed(parts: Parts, plan: Plan) -> Plan:
    """The plan with the business key that this recipe would give it."""
    if parts.kind == Kind.CONTENT:
        return replace(plan, business_key=())
    if parts.kind == Kind.BUSINESS and parts.names:
        return replace(plan, business_key=tuple(plan.arguments.get(name) for name in parts.names))
    return plan
