"""Erasing a person from an operation that only notified them. The rest of it stays."""

import copy
import json
import re
from collections.abc import Callable, Collection

import msgspec
from msgspec.structs import replace

from approvals.models import Approval
from audit.entries import Actor
from opsconsole import config
from opsconsole.operations import plans, transitions, undo_tool
from opsconsole.operations.models import Operation
from opsconsole.operations.privacy import masking
from opsconsole.store.change import Change
from opsconsole.tools import Fact, Mail, Plan, Step

from .stored_text import GONE

REMOVED = "erasure.recipient_removed"

type Goes = Callable[[str], bool]


def mentions(operation: Operation, pattern: str) -> list[str]:
    """Keyed hashes of the texts to remove. Empty unless the pattern is a recipient, and in nothing that would stay."""
    search, found = re.compile(pattern, re.IGNORECASE).search, set[str]()

    def goes(text: str) -> bool:
        if named := bool(search(text)):
            found.add(_hashed(operation, text))
        return named

    plan = _plan_without(operation.plan, goes)
    if plan == operation.plan:
        return []
    rest = copy.deepcopy(operation)
    _blank_remarks(rest, goes)
    stays = [plan, rest.progress, rest.rationale, rest.context, rest.result, masking.masked_too(rest)]
    return [] if search(json.dumps(msgspec.to_builtins(stays), ensure_ascii=False)) else sorted(found)


def remove(change: Change, actor: Actor, operation: Operation, hashes: Collection[str]) -> None:
    """Remove recipients from a locked operation. It stays approved, since only fewer people are told."""

    def goes(text: str) -> bool:
        return _hashed(operation, text) in hashes

    plan, before = _plan_without(operation.plan, goes), operation.digest
    if plan == operation.plan:
        return
    intact = plans.digest_of(operation.shown) == before  # or this would approve what was changed behind its back
    _blank_remarks(operation, goes)
    plans.show(operation, plan)
    if intact:
        Approval.objects.filter(subject=operation.id, digest=before).update(digest=operation.digest)
        if operation.progress.approved == before:
            operation.progress.approved = operation.digest
    else:
        operation.digest = before
    change.save(operation, *plans.SHOWN)
    transitions.record(change, operation, actor, REMOVED, "erased", replaces=before, digest=operation.digest)


def _hashed(operation: Operation, text: str) -> str:
    return config.keyed_hash("erased recipients", f"{operation.id} {text}".encode())[:32]


def _plan_without(plan: Plan, goes: Goes) -> Plan:
    return replace(
        plan,
        notifies=tuple(name for name in plan.notifies if not goes(name)),
        steps=tuple(_step_without(step, goes) for step in plan.steps),
        facts=tuple(_fact_without(fact, goes) for fact in plan.facts) if undo_tool.target(plan) else plan.facts,
    )


def _step_without(step: Step, goes: Goes) -> Step:
    request = step.request
    if isinstance(request, Mail) and request.to_staff:
        request = replace(request, to=tuple(address for address in request.to if not goes(address)))
    return replace(step, request=request, undo=step.undo and _step_without(step.undo, goes))


def _fact_without(fact: Fact, goes: Goes) -> Fact:
    """An undo quotes each mail that it sends, with the addresses on the first line."""
    if fact.label != "Sends" or not isinstance(fact.value, str):
        return fact
    first, newline, rest = fact.value.partition("\n")
    kept = [address for address in first.split(", ") if " " in address or not goes(address)]
    return replace(fact, value=", ".join(kept) + newline + rest)


def _blank_remarks(operation: Operation, goes: Goes) -> None:
    """Blank the remarks that name them, such as a mail server's refusal of their address."""
    progress = operation.progress
    reason, detail = progress.undone_because
    operation.detail, detail, progress.cancelled_by = (
        GONE if goes(each) else each for each in (operation.detail, detail, progress.cancelled_by)
    )
    progress.undone_because = reason, detail
    progress.reasons = {leg: said for leg, said in progress.reasons.items() if not goes(said)}
