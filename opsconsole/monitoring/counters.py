"""Metrics and log lines for operations and calls. Only what commits is counted."""

import logging
from functools import partial

from audit.models import Entry
from opsconsole.operations.models import Operation
from opsconsole.operations.states import OPEN, Reason, State
from opsconsole.store.change import Change
from opsconsole.type_aliases import Json
from outbox.models import Message
from outbox.outcomes import Outcome
from outbox.settlement import EndedCall, about

from . import totals

UNDONE = "undone"  # compensated on request, which is no error
ENDINGS = {f"operation.{state}": state.value for state in State if state not in OPEN}

log = logging.getLogger("opsconsole.calls")


def count_ending(change: Change, operation: Operation, entry: Entry) -> None:
    if (outcome := ENDINGS.get(entry.action)) and operation.reason != Reason.CORRECTED:  # it has been counted
        asked_for = operation.progress.undone_by or operation.reason == Reason.CANCELLED
        outcome = UNDONE if outcome == State.COMPENSATED and asked_for else outcome
        change.after_commit(partial(totals.count, "operations", outcome))


def count_call(change: Change, message: Message, report: EndedCall) -> None:
    """Count a settled call. `message` is as it was after the call, and the report's as it was before."""
    change.after_commit(partial(_count_call, report))
    if report.message.tries or report.result.outcome is not Outcome.APPLIED:
        fields = {
            **about(message),
            "attempt": report.message.tries + 1,
            "outcome": report.result.outcome,
            "saw": report.result.summary,
            "seconds": report.seconds and round(report.seconds, 3),
            "retry_at": message.due_at,
        }
        change.after_commit(partial(_log_call, fields))


def _count_call(report: EndedCall) -> None:
    destination, outcome = report.message.destination, report.result.outcome
    totals.count("calls", destination, outcome)
    if report.message.tries:
        totals.count("retries", destination, outcome)
    if report.seconds is not None:
        totals.observe("call_seconds", destination, report.seconds)


def _log_call(fields: Json) -> None:
    if fields["outcome"] is Outcome.APPLIED:
        log.info("A retry succeeded", extra=fields)
    else:
        log.warning("A retry failed" if fields["attempt"] > 1 else "A call failed", extra=fields)
