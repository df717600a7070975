"""An agent that was asked about its proposal replaces the arguments. The operation keeps its id, keys and thread."""

from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Json, Plan

from .. import idempotency, plans, tool_registry, transitions
from ..agents import Caller
from ..gate import edits
from ..models import Key, Operation
from ..privacy import masking
from ..proposals import check_json
from . import messages

IN_WORDS = "Answer without `arguments`."


def plan_for(change: Change, operation: Operation, arguments: Json) -> Plan:
    check_json(arguments, depth=1, long_integers=True)
    _check(operation)
    return plans.plan_again(change, operation, tool_registry.respelled(operation.tool, arguments)[1])


def replace(change: Change, operation: Operation, caller: Caller, plan: Plan) -> None:
    """Give a locked operation its new plan. It goes to people again, whatever its risk now is."""
    _check(operation)
    before = operation.plan.arguments
    if plan.arguments == before:
        return
    former = {name: each for name, each in operation.plan.sealed.items() if name not in plan.sealed}
    operation.progress.former_secrets = operation.progress.former_secrets | former
    repeated = edits.take_plan(change, operation, plan)
    operation.progress.replaced = True
    masking.drop_secrets(operation)
    change.save(operation, "rationale", "context")
    details = {"before": before, "after": plan.arguments, "risk": plan.risk, "digest": operation.digest}
    transitions.record(change, operation, caller.actor, messages.REPLACED, "replaced", **details)
    edits.ask_again(change, operation, caller.actor, repeated, tell=True)


def _check(operation: Operation) -> None:
    if not edits.editable(operation):
        raise Conflict("not_replaceable", f"This is an undo, or no longer awaits approval. {IN_WORDS}")
    if operation.progress.edited:
        raise Conflict("not_replaceable", f"An approver has edited this, and their values stand. {IN_WORDS}")
    asked_for = operation.keys.filter(kind__in=[Key.Kind.REQUEST, Key.Kind.DERIVED])
    if asked_for.exclude(**idempotency.proposer_of(operation)._asdict()).exists():
        raise Conflict("not_replaceable", f"Somebody else has asked for the same, and relies on it. {IN_WORDS}")
