"""Every change to an operation is saved here, together with its audit entry."""

from collections.abc import Callable

from audit import entries
from audit.entries import Actor
from audit.models import Entry
from opsconsole.store.change import Change

from .journal import lost_calls
from .models import Operation
from .privacy import masking
from .progress import Fate
from .states import OPEN, UNDER_WAY, Reason, State

CHANGING = (
    *("state", "reason", "detail", "alert", "interested", "approval_id", "owner_id", "progress", "affected"),
    *("result", "entries", "advanced_at", "flagged_at", "ended_at"),
)

# Filled by wiring. Each is called with every entry, inside its change, which may be a draft.
followers: list[Callable[[Change, Operation, Entry], None]] = []


def record(
    change: Change, operation: Operation, actor: Actor, action: str, outcome: str = "", /, **details: object
) -> None:
    """Add an entry to a locked operation's sequence. Its outcome is the operation's state, unless one is given."""
    operation.entries += 1
    if operation.erased:  # or a retry would bring its key and context back
        details = {}
    entry = entries.record(
        change,
        actor,
        action,
        outcome or operation.state,
        details,
        operation=operation.id,
        position=operation.entries,
        agent=operation.agent_id,
        masked=masking.masked_details(operation, details),
    )
    for follower in followers:
        follower(change, operation, entry)
    save(change, operation)


def save(change: Change, operation: Operation) -> None:
    operation.affected = operation.may_have_effect()
    change.save(operation, *CHANGING)


def move(
    change: Change,
    operation: Operation,
    transition: Callable[[], object],
    actor: Actor,
    reason: Reason = Reason.NONE,
    detail: str = "",
    **details: object,
) -> bool:
    """Run one of a locked operation's transitions. Returns whether its state or reason is now another."""
    before = operation.state, operation.reason
    transition()
    operation.reason, operation.detail = reason, detail and masking.masked_text(operation, detail)
    operation.ended_at = None if operation.state in OPEN else change.now
    if operation.progress.forgotten_since:
        lost_calls.note_state(operation)
    moved = before != (operation.state, operation.reason)
    if moved:
        why = {"reason": reason, "detail": detail} if reason else {}
        record(change, operation, actor, f"operation.{operation.state}", **why, **details)
    else:
        save(change, operation)
    if operation.progress.undone_by and operation.state in UNDER_WAY:
        _show_on_undo(change, operation, actor)
    return moved


def _show_on_undo(change: Change, original: Operation, actor: Actor) -> None:
    """Copy the original's waiting or stopped state to its undo, since the original makes the undo's calls."""
    undo, reason = change.lock(Operation, original.progress.undone_by), Reason(original.reason)
    if original.state == State.NEEDS_HUMAN:
        move(change, undo, undo.hand_over, actor, reason, original.detail)
    elif reason in (Reason.NONE, Reason.UNDO):
        move(change, undo, undo.process, actor)
    else:
        unknown = original.fate_of(original.progress.current) is Fate.UNKNOWN
        move(change, undo, undo.doubt if unknown else undo.wait, actor, reason, original.detail)
