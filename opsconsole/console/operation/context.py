"""Everything that an operation's page shows, in a fixed number of queries."""

from typing import Any
from uuid import uuid4

from django.http import HttpRequest
from django.utils.translation import gettext
from msgspec.structs import replace

from approvals import seats
from audit.models import Entry
from opsconsole.operations import idempotency, lifecycle, tool_registry, undo_tool
from opsconsole.operations.control import corrections, takeover
from opsconsole.operations.duplicates import twins
from opsconsole.operations.gate import edits
from opsconsole.operations.models import Key, Operation
from opsconsole.operations.states import OPEN, WITHOUT_EFFECT, State
from opsconsole.people.admin_permissions import user_of
from opsconsole.people.languages import translated
from opsconsole.people.models import User
from opsconsole.store import clock
from opsconsole.tools import Http
from opsconsole.type_aliases import Context
from outbox.models import Attempt

from .. import permissions, queues
from ..audit import timeline
from ..formatting import argument_label
from ..labels import RESOLUTIONS, headline
from ..masked_view import Veil, has_masks, needs_values, with_tokens
from ..pages import PAGE_SIZE, page_of
from .gate_card import Gate, gate_of
from .step_preview import named, previews
from .thread_card import thread_of

FOLLOW_SECONDS: dict[str, int] = {State.PROCESSING: 2, State.COMPENSATING: 5, State.UNCERTAIN: 5, State.WAITING: 5}


def dossier(request: HttpRequest, operation: Operation, *, revealing: bool = False) -> dict[str, Any]:
    user = user_of(request)
    gate = gate_of(operation.approval, user) if operation.approval else None
    records = list(operation.keys.order_by("-id")[:PAGE_SIZE])
    undos = list(operation.undos.only("title", "digest", "state", "undoes").order_by("-id")[:PAGE_SIZE])
    history, others = _history(request, operation), twins.of(operation)
    is_sensitive = has_masks(operation, history["attempts"].rows)
    reveal = revealing or (is_sensitive and needs_values(user, operation))
    if veil := Veil(operation) if is_sensitive and not reveal else None:
        operation = _veiled(veil, gate, history["attempts"].rows)
    operation.rationale, operation.result = named([operation.rationale, operation.result], operation)
    return {
        "operation": operation,
        "masked": bool(veil),
        "revealing": revealing,
        "tokens": with_tokens(user, operation),
        "may_reveal": permissions.oversees(user),
        "runs": timeline.runs(reversed(history["entries"].rows), reveal=reveal),
        "sign": headline(operation, others),
        "twins": others,
        "follow_seconds": None if revealing else FOLLOW_SECONDS.get(operation.state),
        "gate": gate,
        "thread": thread_of(operation, gate, user, reveal=reveal),
        "undos": undos,
        "keys": [(key, idempotency.expires_at(key)) for key in records],
        "edits": _edits(operation, reveal),
        **plan_of(operation),
        **history,
        **_offers(user, operation, gate, records, undos),
        **_takeover(user, operation),
    }


def plan_of(operation: Operation) -> dict[str, Any]:
    plan, tool = operation.plan, tool_registry.find(operation.tool)
    if plan.sealed:
        facts = tuple(replace(fact, value=named(fact.value, operation)) for fact in plan.facts)
        plan = replace(plan, arguments=named(plan.arguments, operation), facts=facts)
    worded = gettext if tool_registry.coded(operation.tool) else argument_label
    return {
        "plan": plan,
        "facts": [(worded(fact.label), fact) for fact in plan.facts],
        "effect": plan.effect,
        "effect_is_final": not (tool and tool.reversible),
        "is_undo": operation.tool == undo_tool.Undo.name,
        "previews": previews(operation),
    }


def _veiled(veil: Veil, gate: Gate | None, attempts: list[Attempt]) -> Operation:
    for attempt in attempts:
        attempt.reply, attempt.summary = veil.reply(attempt.reply), veil.over(attempt.summary)
    for decision in gate.decisions if gate else ():
        decision.reason = veil.over(decision.reason)
    return veil.operation()


def _edits(operation: Operation, reveal: bool) -> list[timeline.Event]:
    if not (operation.progress.edited or operation.progress.replaced):
        return []
    newest = Entry.objects.filter(operation=operation.id, action__in=timeline.REVISIONS).order_by("-position")[
        :PAGE_SIZE
    ]
    return timeline.events_of(newest, reveal=reveal)


def _history(request: HttpRequest, operation: Operation) -> dict[str, Any]:
    """A page of each history list. The first holds the newest rows, shown oldest first."""
    own = Entry.objects.filter(operation=operation.id)
    if not user_of(request).reads_everything:  # a task can pass to another group, so its own page has its history
        own = own.exclude(action__startswith="task.")
    entries = page_of(request, own.order_by("-position"), "entries")
    attempts = page_of(request, Attempt.objects.filter(subject=operation.id).order_by("-id"), "attempts")
    return {"entries": entries, "attempts": attempts}


def _offers(user: User, operation: Operation, gate: Gate | None, records: list[Key], undos: list[Operation]) -> Context:
    now, progress = clock.now(), operation.progress
    may_decide = bool(gate and gate.may_decide)
    has_decided = bool(gate and any(each.user_id == user.pk for each in gate.decisions))
    blocks_repeats = any(key.kind == Key.Kind.REJECTION and idempotency.live(key, now) for key in records)
    past_cancelling = (
        operation.state not in OPEN
        or progress.undoing
        or progress.cancelled_by
        or (operation.undoes_id and progress.started)
        or (operation.state == State.NEEDS_HUMAN and operation.affected)
    )
    return {
        "may_decide": may_decide,
        "may_edit": (may_decide or (has_decided and gate and gate.is_open)) and edits.editable(operation),
        "next_up": queues.approvals(user).only("title").first() if has_decided else None,
        "may_lift": blocks_repeats and gate and user.pk in seats.entitled(gate.approval.panel),
        "may_cancel": not past_cancelling and not may_decide and permissions.may_cancel(user, operation),
        "may_undo": permissions.may_ask_to_undo(user, operation)
        and all(each.state in WITHOUT_EFFECT for each in undos),
        "undo_key": uuid4().hex,
    }


def _takeover(user: User, operation: Operation) -> Context:
    if not user.is_operator:
        return {}
    queued, leg = takeover.queue().filter(pk=operation.pk).exists(), operation.progress.current
    verdicts = takeover.resolutions_for(operation) if queued or operation.state != State.PROCESSING else []
    legs = corrections.choices(operation) if corrections.correctable(operation) else []
    steps = [step for step in operation.plan.steps if step.name in (legs or [leg])]
    takes_reply = not operation.progress.undoing and any(isinstance(step.request, Http) for step in steps)
    return {
        "queued": queued,
        "verdicts": [(verdict.value, RESOLUTIONS[verdict]) for verdict in verdicts],
        "situation": takeover.situation(operation),
        "takes_reply": takes_reply and (legs or takeover.Resolution.HAPPENED in verdicts),
        "legs": legs,
        "irreversible": translated(lifecycle.listed(lifecycle.irreversible(operation))),
    }
