"""The nearest notice deadlines among the contracts that a user can see, whether or not an agent has noticed them."""

import functools
import json
from datetime import date, timedelta
from typing import Any

from django.contrib import admin
from django.db.models import TextField
from django.db.models.functions import Cast
from django.http import HttpRequest
from django.template.loader import render_to_string

from opsconsole.legalops.deadlines import Deadline, Status, Terms, deadline
from opsconsole.legalops.models import Contract, current_settings
from opsconsole.people.languages import calendar_day

HORIZON = timedelta(days=90)
FEW = 5
TERMS = (
    *("start_date", "end_date", "open_ended", "renewal_term", "max_renewals"),
    *("notice_period", "notice_opens", "receipt_days", "calendar"),
)


def deadlines(request: HttpRequest) -> str:
    contracts = admin.site.get_model_admin(Contract).get_queryset(request)
    today, lead_days = calendar_day(), current_settings().task_lead_days
    rows = contracts.order_by().values_list("pk", Cast("unread", TextField()), *TERMS)
    dates = {row[0]: _dates(row[1:], today, lead_days) for row in rows}
    if not dates:
        return ""
    coming = sorted(
        (each.notice_deadline, pk)
        for pk, each in dates.items()
        if each.task_due and each.notice_deadline and each.notice_deadline <= today + HORIZON
    )
    nearest = [pk for _day, pk in coming[:FEW]]
    shown = Contract.objects.in_bulk(nearest)
    context = {
        "nearest": [(shown[pk], dates[pk], renews(shown[pk].terms, dates[pk])) for pk in nearest],
        "more": len(coming) - len(nearest),
        "unclear": sum(each.status == Status.NEEDS_REVIEW for each in dates.values()),
    }
    return render_to_string("legalops/home_panel.html", context)


def renews(terms: Terms, dates: Deadline) -> bool:
    """Whether the contract goes on beyond the term that these dates are for."""
    if not (terms.renewal and dates.term_end):
        return False
    return deadline(terms, dates.term_end + timedelta(days=1)).status != Status.EXPIRED


@functools.lru_cache(maxsize=100_000)
def _dates(row: tuple[Any, ...], today: date, lead_days: int) -> Deadline:
    """Worked out once a day, since every visit to Home goes through the whole register."""
    unread, *terms = row
    return deadline(Contract(unread=json.loads(unread), **dict(zip(TERMS, terms, strict=True))).terms, today, lead_days)
