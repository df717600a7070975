"""Calls that a restore or a failover may have forgotten, and how the journal's records of them are recognised."""

from collections.abc import Iterable
from datetime import datetime

import msgspec
from django.db.models import Q

from opsconsole import config
from opsconsole.phrases import remark
from opsconsole.store import rows
from opsconsole.store.cache import remembered
from opsconsole.tools import Recovery

from ..models import Forgotten, Key, Operation, Restore
from ..progress import Fate, Leg
from ..states import OPEN, WITHOUT_EFFECT

Kind = Forgotten.Kind

STOPS = (Kind.CANCELLED, Kind.REJECTED, Kind.STOPPED, Kind.ABANDONED)
WHY = remark("it may have been sent at a time that the database has lost")
WHY_DIFFERS = remark(
    "it may have been sent at a time that the database has lost, with other values, or been undone since. "
    "It has happened only if this very effect still stands"
)


@remembered
def current_restore() -> Restore | None:
    return Restore.objects.filter(ended_at=None).order_by("restored_at").last()


@remembered
def _ever() -> bool:
    return Restore.objects.exists()


def calls_of(operation: Operation) -> str:
    """A digest that is equal for operations which make equal calls under equal step keys."""
    made_of = msgspec.json.encode([operation.seed, operation.plan.arguments], order="sorted")
    return config.keyed_hash("journal", made_of)[:16]


def recognise(operation: Operation, now: datetime, digests: Iterable[str] | None = None) -> set[Kind]:
    """Put an operation in doubt if a forgotten one made calls under any of these keys, by default its stored ones.

    Returns what is known to have happened under them.
    """
    if not _ever():
        return set()
    records = _records(_keys_of(operation) if digests is None else digests, now)
    caller, progress = operation, operation.progress
    if operation.undoes_id:  # its calls are made in the name of the operation that it undoes
        caller = rows.by_id(Operation, [operation.undoes_id])[operation.undoes_id]
        records += [each for each in _records(_keys_of(caller), now) if each.kind == Kind.UNDONE]
    undoing = bool(operation.undoes_id or progress.undoing)
    if made := [each for each in records if each.kind == Kind.UNDONE or (each.kind == Kind.SENT and not undoing)]:
        first, own = min(each.at for each in made), (Kind.UNDONE if undoing else Kind.SENT, calls_of(caller))
        progress.forgotten_since, progress.proposed_in_recovery = min(progress.forgotten_since or first, first), False
        progress.forgotten_differs |= any((each.kind, each.calls) != own for each in made)
    return {Kind(each.kind) for each in records}


def _keys_of(operation: Operation) -> Iterable[str]:
    return Key.objects.filter(operation=operation.id).values_list("digest", flat=True)


def _records(digests: Iterable[str], now: datetime) -> list[Forgotten]:
    return list(Forgotten.objects.filter(Q(until=None) | Q(until__gt=now), key__in=digests))


def why(operation: Operation) -> str:
    return WHY_DIFFERS if operation.progress.forgotten_differs else WHY


def rule_for(operation: Operation) -> Recovery:
    """The current step's recovery rule, or "human" if the lost call differed or was undone."""
    progress = operation.progress
    return Recovery.HUMAN if progress.forgotten_differs else operation.step_of(progress.current).recovery


def used_up_key(operation: Operation) -> bool:
    """Whether a receiver could take the current step for a forgotten call that it differs from, and drop it."""
    progress, doubted_at = operation.progress, operation.leg.doubted_at
    since = progress.forgotten_since
    return bool(progress.forgotten_differs and not progress.undoing and since and doubted_at and doubted_at <= since)


def doubt_steps(operation: Operation, now: datetime) -> None:
    for step in operation.plan.steps:
        if operation.progress.forgotten_differs and step.undo and operation.fate_of(step.name) is Fate.APPLIED:
            operation.progress.legs[step.name].reopen()  # it may have been undone since
        doubt(operation, step.name, now)


def doubt(operation: Operation, name: str, now: datetime) -> None:
    progress = operation.progress
    assert progress.forgotten_since
    if operation.fate_of(name) is Fate.APPLIED:
        return
    if progress.proposed_in_recovery and operation.step_of(name).recovery is Recovery.HUMAN:
        return  # the approver was warned, and is the person who would be asked
    progress.legs.setdefault(name, Leg()).doubt_since_restore(progress.forgotten_since, now)


def note_state(operation: Operation) -> None:
    """Alert operators if an operation in doubt ends unreconciled: it may have had an effect all the same."""
    progress = operation.progress
    if operation.state in OPEN:
        return
    unreconciled = operation.state in WITHOUT_EFFECT and not progress.started and not progress.proposed_in_recovery
    if unreconciled and (operation.plan.steps or operation.undoes_id):
        operation.alert = operation.plan.steps[0].name if operation.plan.steps else operation.tool
    else:
        progress.forgotten_since, progress.forgotten_differs = None, False
