"""A receiver's report of a leg's outcome. It may arrive before the call's answer, or after an operator's."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from audit.entries import Actor
from audit.models import Entry
from opsconsole.phrases import remark
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Forbidden, NotFound, Recovery
from outbox.destinations import destinations
from outbox.models import Attempt
from outbox.outcomes import Outcome

from .. import lifecycle, replies, transitions
from ..control import corrections
from ..gate import approval_requests
from ..models import Key, Operation
from ..progress import Fate
from ..states import UNDER_WAY, Reason, State
from . import calls, lookups

CLOCK_SKEW = timedelta(minutes=5)  # the most that a signature's timestamp lets through

OTHER_DESTINATION = "This step was not sent to the destination that its source speaks for."
NOT_APPLIED = remark("%(destination)s: reported as not applied")


@dataclass(frozen=True, slots=True)
class ReceiverReport:
    destination: str | None  # the one that its sender speaks for
    key: str
    applied: bool
    said_at: datetime | None = None
    reply: str = ""

    @property
    def action(self) -> str:
        return "report.applied" if self.applied else "report.not_applied"


class Weight(StrEnum):
    SETTLES = "settles"
    AGREES = "agrees"
    INCONCLUSIVE = "inconclusive"
    CONTRADICTS = "contradicts"


class InFlight(Exception):
    """A call is under way, so the report has to wait for its answer."""


def hear(change: Change, actor: Actor, report: ReceiverReport) -> None:
    operation, name = _leg_with(change, report.key)
    if operation.erased:
        _hear_of_erased(change, actor, operation, name, report)
        return
    if operation.step_of(name).destination != report.destination:
        raise Forbidden("other_destination", OTHER_DESTINATION)
    is_open = operation.state in UNDER_WAY and operation.progress.current == name
    is_open = is_open and operation.leg.fate is not Fate.APPLIED
    message = lifecycle.message_of(change, operation) if is_open else None
    if message and message.lease_until and message.topic == lifecycle.STEP:
        if message.dead_at:
            raise Conflict("unsettled", "The step's own message is a dead letter. Deal with that one first.")
        raise InFlight
    weight = _weigh_applied(operation, name, is_open) if report.applied else _weigh_denial(operation, name, report)
    if weight is Weight.SETTLES and not is_open:
        weight = Weight.INCONCLUSIVE  # a person has moved on, allowing for either outcome
    operation.progress.legs[name].accepted &= not report.applied  # it has now been carried out
    transitions.record(change, operation, actor, report.action, weight, step=name)

    if is_open and (report.applied or weight is Weight.SETTLES):  # whatever else it means, never send it again
        _settle(change, operation, actor, report)
    elif report.applied and operation.state in UNDER_WAY and operation.fate_of(name) is Fate.PENDING:
        operation.progress.legs[name].doubt(change.now, change.now)  # so that it is undone too
    if weight is Weight.CONTRADICTS:
        corrections.raise_alert(change, operation, name)


def candidates(key: str) -> set[UUID]:
    """The operations that a step's key can belong to."""
    start = key[-calls.LOCATOR :]
    holders = Key.objects.filter(digest__gte=start, digest__lt=f"{start}g")
    return set(holders.values_list("operation", flat=True)) if len(start) == calls.LOCATOR else set()


def leg_of(operation: Operation, key: str) -> str | None:
    return next((name for name in operation.progress.legs if calls.key_of(operation, name) == key), None)


def _leg_with(change: Change, key: str) -> tuple[Operation, str]:
    for operation in sorted(change.lock_all(Operation, candidates(key)).values(), key=lambda each: each.erased):
        if name := leg_of(operation, key):
            return operation, name
    raise NotFound("unknown_key", "No step has this key.")


def _hear_of_erased(change: Change, actor: Actor, operation: Operation, name: str, report: ReceiverReport) -> None:
    """Handle a report on an erased operation, which still knows its destinations and outcomes."""
    if not Attempt.objects.filter(subject=operation.id, destination=report.destination or "").exists():
        raise Forbidden("other_destination", OTHER_DESTINATION)
    agrees = report.applied == (operation.fate_of(name) is Fate.APPLIED)
    transitions.record(change, operation, actor, report.action, Weight.AGREES if agrees else Weight.CONTRADICTS)
    if not agrees:
        corrections.raise_alert(change, operation, name)


def _weigh_applied(operation: Operation, name: str, is_open: bool) -> Weight:
    leg = operation.progress.legs[name]
    landed = Attempt.objects.filter(subject=operation.id, topic=lifecycle.STEP, payload__leg=name, late=False)
    denials = Entry.objects.filter(operation=operation.id, action="report.not_applied", outcome=Weight.SETTLES)
    for denial in denials:
        if denial.facts.get("step") == name:  # the calls before it are known to have had no effect
            landed = landed.filter(started_at__gte=denial.at)
    deduplicated = operation.step_of(name).recovery is Recovery.RESEND and not leg.ordered
    twice = not deduplicated and landed.filter(outcome__in=[Outcome.APPLIED, Outcome.UNKNOWN]).count() > 1
    if twice or leg.fate is Fate.PENDING:
        return Weight.CONTRADICTS
    if is_open:
        return Weight.SETTLES
    # It was abandoned in doubt. Whoever did that should learn that the effect stands.
    return Weight.CONTRADICTS if leg.fate is Fate.UNKNOWN and operation.state == State.ABANDONED else Weight.AGREES


def _weigh_denial(operation: Operation, name: str, report: ReceiverReport) -> Weight:
    """Judge a "not applied" report. All attempts share a key, so only its date shows that it covers the last."""
    leg = operation.progress.legs[name]
    if leg.fate is Fate.PENDING or (leg.fate is Fate.UNKNOWN and operation.reason == Reason.RESEND_NEEDS_APPROVAL):
        return Weight.AGREES
    if leg.fate is Fate.APPLIED:
        return Weight.CONTRADICTS
    covers_all = leg.tries == 1 or (
        report.said_at and leg.given_up_at and report.said_at > leg.given_up_at + CLOCK_SKEW
    )
    return Weight.SETTLES if covers_all else Weight.INCONCLUSIVE


def _settle(change: Change, operation: Operation, actor: Actor, report: ReceiverReport) -> None:
    step = operation.step_of(operation.progress.current)
    approval_requests.withdraw(change, operation)
    lifecycle.drop_message(change, operation)
    if report.applied:
        if report.reply:
            replies.keep_reply(operation, report.reply)
        lifecycle.applied(change, operation, actor)
    elif operation.state == State.NEEDS_HUMAN:  # what has reached a person is sent again only on a person's word
        operation.leg.rule_out()
        lifecycle.failed(change, operation, actor, Reason.REFUSED, NOT_APPLIED % {"destination": step.destination})
    else:
        lookups.did_not_happen(change, operation, destinations()[step.destination])
