"""What agents read, and its REST routes."""

from dataclasses import asdict
from datetime import date
from typing import Annotated, Any
from urllib.parse import urlencode
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils import timezone
from ninja import Router, Schema
from pydantic import Field

from opsconsole.api.rest import AgentRequest
from opsconsole.legalops.deadlines import Status, arithmetic, deadline
from opsconsole.legalops.models import Assignment, Contract, Task, current_settings
from opsconsole.legalops.wording import CONTROLS, quoted, tidy
from opsconsole.operations.agents import Caller
from opsconsole.people.directory import user_by_id
from opsconsole.tools import Forbidden, NotFound

router = Router(tags=["contracts"])


class ClauseOut(Schema):
    position: int
    text: str


class ContractOut(Schema):
    number: str
    title: str
    counterparty: str
    group: str
    start_date: date | None
    end_date: date | None
    renewal_term: str
    max_renewals: int | None
    notice_period: str
    notice_opens: str
    receipt_days: int
    calendar: str
    clauses: list[ClauseOut]
    status: Status
    term_end: date | None
    notice_from: date | None
    notice_deadline: date | None
    send_by: date | None
    task_due: date | None
    missed_deadline: date | None
    reason: str
    arithmetic: str


class TaskOut(Schema):
    number: int
    operation: UUID
    contract: str
    kind: Task.Kind
    title: str
    group: str | None
    owner: str | None
    due_date: date | None
    term_end: date | None
    source: str
    excerpt: str
    state: Task.State
    notification_pending: bool


class TaskPage(Schema):
    items: list[TaskOut]
    next: str | None


@router.get("/contracts/{path:number}", response=ContractOut)
def get_contract(request: AgentRequest, number: str) -> dict[str, Any]:
    """A contract, its clauses, and its coming deadline as of today."""
    return read_contract(request.auth, number)


def read_contract(caller: Caller, number: str) -> dict[str, Any]:
    contract = _contract_in_scope(caller, number)
    dates = deadline(contract.terms, timezone.localdate(), current_settings().task_lead_days)
    return (
        vars(contract)
        | asdict(dates)
        | {
            "group": str(contract.group),
            "clauses": list(contract.clauses.all()),
            "reason": dates.reason,
            "arithmetic": str(arithmetic(contract.terms, dates)),
        }
    )


@router.get("/tasks", response=TaskPage)
def list_tasks(
    request: AgentRequest,
    contract: str,
    after: Annotated[int, Field(ge=0, lt=2**63)] = 0,
    limit: Annotated[int, Field(ge=1, le=200)] = 100,
) -> dict[str, Any]:
    """A contract's tasks, oldest first. `next` is the address of the following page."""
    items, more = read_tasks(request.auth, contract, after, limit)
    if not more:
        return {"items": items, "next": None}
    query = urlencode({"contract": items[-1]["contract"], "after": items[-1]["number"], "limit": limit})
    return {"items": items, "next": f"{settings.PUBLIC_URL}{request.path}?{query}"}


def read_tasks(caller: Caller, contract: str, after: int, limit: int) -> tuple[list[dict[str, Any]], bool]:
    """A page of a contract's tasks, and whether more follow."""
    found = _contract_in_scope(caller, contract)
    own_users = {caller.sponsor.pk, *caller.acts_for}
    drafts = Assignment.objects.filter(task=OuterRef("pk"), user__isnull=False)
    tasks = found.tasks.exclude(Exists(drafts.exclude(user__in=own_users)))
    tasks = tasks.filter(number__gt=after).order_by("number")
    page = list(tasks.prefetch_related("assignments__group", "assignments__user")[: limit + 1])
    return [_described(task, found) for task in page[:limit]], len(page) > limit


def _described(task: Task, contract: Contract) -> dict[str, Any]:
    held = task.assignment
    group, owner = (held.group and held.group.name, held.user and held.user.username) if held else (None, None)
    return vars(task) | {"contract": contract.number, "group": group, "owner": owner}


def _contract_in_scope(caller: Caller, number: str) -> Contract:
    number = tidy(number)
    contracts = Contract.objects.select_related("group")
    contract = None if CONTROLS.search(number) else contracts.filter(number=number).first()
    if contract is None:
        raise NotFound("unknown_contract", f"There is no contract {quoted(number)}.")
    if contract.group is None or contract.group.name not in _scope(caller):
        raise Forbidden("out_of_scope", f"Contract {number} is outside the groups whose data you may touch.")
    return contract


def _scope(caller: Caller) -> set[str]:
    """What the agent may touch for any of the users it acts for."""
    return set(caller.scope()).union(*(caller.scope(user_by_id(pk)) for pk in caller.acts_for))
