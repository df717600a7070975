"""Purging what has been kept long enough. Until an admin sets a period, that is nothing."""

from dataclasses import dataclass
from datetime import UTC, datetime, time
from typing import Any

from dateutil.relativedelta import relativedelta
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from audit.entries import WORKER, Actor
from audit.erasing import erasable
from audit.models import Entry
from opsconsole.operations import forgotten
from opsconsole.operations.models import Operation
from opsconsole.people import configuring
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Risk
from outbox.models import Attempt

from . import copies, erasing, holding, naming, scopes
from .models import PERIODS, Hold, Retention

BATCH = 200


class RetentionForm(configuring.ConfigurationForm):
    section, noun, identity = "retention", "retention", ""

    class Meta:
        model = Retention
        fields = PERIODS


@dataclass(frozen=True, slots=True)
class Due:
    operations: QuerySet[Operation]
    refusals: QuerySet[Entry]
    attempts: QuerySet[Attempt]


@dataclass(frozen=True, slots=True)
class Preview:
    counts: list[tuple[Any, int]]
    code: str


def current() -> Retention:
    return Retention.objects.first() or Retention()


def due(retention: Retention) -> Due:
    today = datetime.combine(timezone.now().date(), time.min, UTC)  # whole days, so that a preview stays true

    def over(column: str, months: int) -> Q:
        return Q((f"{column}__lt", today - relativedelta(months=months))) if months else Q(pk__in=[])

    ended = [Q(risk=risk) & over("ended_at", getattr(retention, f"{risk}_months")) for risk in Risk]
    operations = scopes.unerased().filter(Q(*ended, _connector=Q.OR)).exclude(erasing.unfinished())
    for copy in copies.copies:
        if copy.in_use:
            operations = operations.exclude(naming.with_row(copy, copy.in_use()))
    refusals = erasable().filter(over("at", retention.other_months), action="proposal.refused")
    attempts = Attempt.objects.filter(over("ended_at", retention.other_months), subject=None)
    attempts = attempts.exclude(summary=copies.GONE)
    for cover in map(holding.cover, Hold.objects.all()):
        # In a subquery, because a condition on an empty column is neither true nor false.
        operations = operations.exclude(Exists(Operation.objects.filter(cover.operations, pk=OuterRef("pk"))))
        refusals, attempts = refusals.exclude(cover.entries), attempts.exclude(cover.attempts)
    return Due(operations, refusals, attempts)


def preview(retention: Retention) -> Preview:
    found = due(retention)
    counts = [
        (_("Operations of low risk"), found.operations.filter(risk=Risk.LOW).count()),
        (_("Operations of medium risk"), found.operations.filter(risk=Risk.MEDIUM).count()),
        (_("Operations of high risk"), found.operations.filter(risk=Risk.HIGH).count()),
        (_("Refused proposals"), found.refusals.count()),
        (_("Sent notifications"), found.attempts.count()),
    ]
    periods = [getattr(retention, name) for name in PERIODS]
    return Preview(counts, scopes.code_of(periods, [count for _title, count in counts]))


def confirm(actor: Actor, form: RetentionForm, code: str) -> None:
    with Change() as change:
        holding.take_turn()
        if code != preview(form.instance).code:
            raise Conflict("changed", _("This is not what was previewed. Nothing was saved: read the preview again."))
        form.commit(change, actor)


def purge() -> int:
    if not Retention.objects.exists() or forgotten.recovery():  # a restore may have forgotten a hold
        return 0
    with Change() as change:
        holding.take_turn()
        found = due(current())
        operations, refusals, attempts = (
            scopes.ids(rows[:BATCH]) for rows in (found.operations, found.refusals, found.attempts)
        )
        if scope := scopes.around(operations, entries=refusals, attempts=attempts):
            erasing.erase(change, WORKER, scope, "retention.purged")
    return len(operations) + len(refusals) + len(attempts)
