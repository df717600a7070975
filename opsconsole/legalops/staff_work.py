"""What staff read and do: deciding on a term, and handing a task on."""

from datetime import date

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from approvals import seats
from audit.entries import record
from opsconsole.legalops.groups import group_id, staff_of
from opsconsole.legalops.models import Assignment, Contract, RenewalDecision, Task
from opsconsole.operations import transitions
from opsconsole.operations.models import Operation
from opsconsole.operations.proposals import check_json
from opsconsole.people.directory import user_named
from opsconsole.people.languages import calendar_day
from opsconsole.people.models import Notification, User
from opsconsole.people.notifications.notify import notify
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Forbidden, Invalid

from .contract_status import CLOSING, outcomes_of, served_end
from .deadlines.compute import deadline, passed_terms

LONGEST_NOTE = 2000
MOVABLE = (Task.State.OPEN, Task.State.MANUAL_REVIEW)


def contracts_of(user: User) -> QuerySet[Contract]:
    return Contract.objects.all() if user.reads_everything else Contract.objects.filter(group__name__in=user.sees)


def tasks_of(user: User) -> QuerySet[Task]:
    tasks = Task.objects.prefetch_related("assignments__group", "assignments__user")
    if user.reads_everything:
        return tasks
    of_a_group = Q(group__name__in=user.sees) | Q(group__isnull=False, task__contract__group__name__in=user.sees)
    return tasks.filter(Exists(Assignment.objects.filter(of_a_group | Q(user=user), task=OuterRef("pk"))))


def may_decide(user: User, contract: Contract) -> bool:
    return not user.only_reads and contract.group is not None and contract.group.name in user.sees


def terms_to_decide(contract: Contract, today: date) -> dict[date, date | None]:
    """The last day for notice by term end: of the terms for which that day has passed, and of the coming one."""
    coming, last = deadline(contract.terms, today), served_end(outcomes_of([contract.pk])[contract.pk]) or date.max
    found = [*passed_terms(contract.terms, today), *([coming] if coming.task_due else [])]
    return {each.term_end: each.notice_deadline for each in found if each.term_end and each.term_end < last}


def decide(user: User, contract_id: int, term_end: date, choice: str, note: str = "") -> None:
    """A decision to end leaves the term's tasks open: notice has still to be served."""
    note = note.strip()
    check_json(note)
    if choice not in RenewalDecision.Choice.values:
        raise Invalid("unknown_choice", _("Choose to renew, renegotiate or end."))
    if len(note) > LONGEST_NOTE:
        raise Invalid("note_too_long", _("A note can have 2,000 characters at most."))
    with Change() as change:
        contract = Contract.objects.select_for_update(no_key=True).get(pk=contract_id)
        if not may_decide(user, contract):
            raise Forbidden("not_staff", _("Only the staff of the contract's group can decide on it."))
        if term_end not in terms_to_decide(contract, calendar_day(change.now)):
            raise Conflict("term_changed", _("That term can no longer be decided. Look at the dates again."))
        before = contract.decisions.filter(term_end=term_end).last()
        stands = outcomes_of([contract.pk])[contract.pk].get(term_end) == choice
        if before and stands and (before.choice, before.note) == (choice, note):
            return
        contract.decisions.create(term_end=term_end, choice=choice, note=note, decided_by=user, decided_at=change.now)
        details = {"contract": contract.number, "term_end": term_end, "before": before and before.choice}
        record(change, user.actor, "contract.decided", details=details | {"choice": choice, "note": note})
        set_tasks(change, user, contract, term_end)


def set_tasks(change: Change, user: User, contract: Contract, term_end: date) -> None:
    """For a locked contract. Each change is audited on its task's operation."""
    for task, action in settle_tasks(change, contract, term_end):
        transitions.record(change, change.lock(Operation, task.operation), user.actor, action, task=task.pk)


def settle_tasks(change: Change, contract: Contract, term_end: date) -> list[tuple[Task, str]]:
    """Close or reopen the renewal tasks of this term and later ones. Returns each that changed, with its action."""
    tasks = contract.tasks.filter(
        kind=Task.Kind.RENEWAL, term_end__gte=term_end, state__in=[*MOVABLE, Task.State.DONE]
    ).order_by("pk")
    change.lock_all(Operation, tasks.values_list("operation", flat=True))
    outcomes, changed = outcomes_of([contract.pk])[contract.pk], []
    last = served_end(outcomes) or date.max
    for task in tasks:
        assert task.term_end
        done = outcomes.get(task.term_end) in CLOSING or task.term_end > last
        if done != (task.state == Task.State.DONE):
            task.state = Task.State.DONE if done else Task.State.OPEN if task.assignment else Task.State.MANUAL_REVIEW
            task.save(update_fields=["state"])
            changed.append((task, "task.done" if done else "task.reopened"))
    return changed


def may_reassign(user: User, task: Task) -> bool:
    """Managers of the contract's group or of the one that has the task, and a person to whom it was handed."""
    held = task.assignment
    groups = [group.name for group in (task.contract.group, held and held.group) if group]
    entitled = (held and held.user_id == user.pk) or any(user.pk in seats.managers_of(name) for name in groups)
    return bool(entitled) and task.state in MOVABLE and not user.only_reads


def holders_for(user: User, contract: Contract) -> dict[str, str]:
    """Names by target: the user's own groups, and the staff who can read the contract."""
    people = sorted(staff_of(contract.group.name)) if contract.group else []
    return {f"group:{name}": name for name in sorted(user.sees)} | {
        f"user:{name}": name for name in people if (person := user_named(name)) and not person.only_reads
    }


def reassign(user: User, number: int, target: str) -> None:
    """`target` is group:NAME or user:USERNAME."""
    with Change() as change:
        operation = change.lock(Operation, Task.objects.get(pk=number).operation)  # whatever writes a task holds this
        task = Task.objects.select_related("contract__group").get(pk=number)
        if not may_reassign(user, task):
            raise Forbidden("may_not_reassign", _("Only an open task can be reassigned, by a manager or its holder."))
        if (name := holders_for(user, task.contract).get(target)) is None:
            raise Invalid("unknown_holder", _("Choose one of your groups, or one of the contract's staff."))
        to_group, held = target.startswith("group:"), task.assignment
        new = Assignment(task=task, group_id=group_id(name) if to_group else None, assigned_at=change.now)
        new.user = None if to_group else user_named(name)
        if held and (held.group_id, held.user_id) == (new.group_id, new.user_id):
            return
        task.assignments.filter(withdrawn_at=None).update(withdrawn_at=change.now)
        new.save()
        task.state = Task.State.OPEN
        task.save(update_fields=["state"])
        moved = {"task": task.pk, "before": held and str(held), "after": name}
        transitions.record(change, operation, user.actor, "task.reassigned", **moved)
        people = filter(None, map(user_named, staff_of(name) if to_group else [name]))
        told = {person.pk for person in people if operation.group in person.sees}  # the notice leads to the operation
        notify(change, told - {user.pk}, Notification.Kind.EFFECT, operation.id)
