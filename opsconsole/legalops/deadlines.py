"""From a contract's terms to the day by which notice must be given. Nothing here reads the clock or the database."""

import functools
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import StrEnum

from dateutil.relativedelta import relativedelta

from opsconsole.legalops.calendars import DAY, business_days_before, on_or_before
from opsconsole.legalops.periods import Period, Renewal, Unit
from opsconsole.legalops.wording import Unreadable

LEAD_DAYS = 10
FEWEST_DAYS = {Unit.DAY: 1, Unit.BUSINESS_DAY: 1, Unit.WEEK: 7, Unit.MONTH: 28, Unit.YEAR: 365}
MOST_DAYS = {Unit.DAY: 1, Unit.WEEK: 7, Unit.MONTH: 31, Unit.YEAR: 366}


class Status(StrEnum):
    OPEN = "open"
    URGENT = "urgent"
    MISSED = "missed"
    EXPIRED = "expired"
    OPEN_ENDED = "open_ended"
    NEEDS_REVIEW = "needs_review"


@dataclass(frozen=True, slots=True)
class Terms:
    start: date | None = None
    end: date | None = None  # of the first term
    open_ended: bool = False
    renewal: Renewal | None = None
    max_renewals: int | None = None
    notice: Period | None = None
    notice_opens: Period | None = None
    receipt_days: int = 0
    calendar: str = ""
    unread: tuple[str, ...] = ()  # why some of the above could not be read


@dataclass(frozen=True, slots=True)
class Deadline:
    status: Status
    term_end: date | None = None
    notice_deadline: date | None = None
    send_by: date | None = None
    task_due: date | None = None  # set exactly when notice can still be given
    reason: str = ""
    notice_from: date | None = None
    missed_deadline: date | None = None
    renewals: int = 0  # how many lie between the first term and `term_end`


def deadline(terms: Terms, today: date, lead_days: int = LEAD_DAYS) -> Deadline:
    if doubt := _doubt(terms):
        return Deadline(Status.NEEDS_REVIEW, reason=doubt)
    if terms.end is None:
        return Deadline(Status.OPEN_ENDED, reason="The contract has no end.")
    renewals = _renewals_to_reach(terms, today)
    end = term_end(terms, renewals)
    if end < today and terms.renewal == Renewal(None) and terms.max_renewals != 0:
        return Deadline(Status.OPEN_ENDED, reason=f"The contract has run on without end since {end}.")
    if end < today:
        return Deadline(Status.EXPIRED, end, reason=f"The last term ended on {end}.", renewals=renewals)
    try:
        return _coming_deadline(terms, renewals, today, lead_days)
    except Unreadable as problem:
        return Deadline(Status.NEEDS_REVIEW, reason=str(problem))


def term_end(terms: Terms, renewals: int) -> date:
    """Counted from the first term's end, so that monthly terms do not drift to the 28th."""
    assert terms.end
    if renewals == 0:
        return terms.end
    assert terms.renewal and terms.renewal.term
    return terms.end + DAY + _span(terms.renewal.term, renewals) - DAY


def arithmetic(terms: Terms, dates: Deadline) -> str:
    """How the dates came about, for a person to check."""
    if dates.notice_deadline is None:
        return dates.reason
    lines = [dates.reason] if dates.missed_deadline else []
    if dates.renewals and terms.renewal:
        lines.append(f"Term ends: {terms.end} + {dates.renewals} × {terms.renewal.term} = {dates.term_end}.")
    if dates.notice_from:
        lines.append(f"Notice may be given from: {dates.term_end} − {terms.notice_opens} = {dates.notice_from}.")
    lines.append(f"Last day for notice: {dates.term_end} − {terms.notice} = {dates.notice_deadline}.")
    closed = f"calendar {terms.calendar}" if terms.calendar else "weekends closed"
    receipt = f" − {Period(terms.receipt_days, Unit.BUSINESS_DAY)} for receipt" if terms.receipt_days else ""
    lines.append(f"Send by: the business day on or before it ({closed}){receipt} = {dates.send_by}.")
    return "\n".join(lines)


def _doubt(terms: Terms) -> str:
    renewal = terms.renewal
    if terms.unread:
        return " ".join(terms.unread)
    if terms.start and terms.end and terms.end < terms.start:
        return f"The end date {terms.end} is before the start date {terms.start}."
    if terms.open_ended and renewal and renewal.term:
        return f"The contract is said to have no end, but also to renew for {renewal.term}."
    if terms.end is None and not terms.open_ended and renewal != Renewal(None):
        return "There is no end date."
    if terms.max_renewals and renewal is None:
        return "There is a number of renewals, but no renewal term."
    if renewal and len({renewal.times, terms.max_renewals} - {None}) > 1:
        return f"The renewal term allows {renewal.times} renewals, but max_renewals says {terms.max_renewals}."
    return ""


def _coming_deadline(terms: Terms, renewals: int, today: date, lead_days: int) -> Deadline:
    if terms.notice is None:
        raise Unreadable("There is no notice period.")
    current = _dates(terms, renewals, today, lead_days)
    if current.task_due:
        return current
    missed = current.notice_deadline
    # A notice period can be longer than a term, so the next deadline may be several terms on.
    soonest_end = today + timedelta(terms.notice.count * FEWEST_DAYS[terms.notice.unit])
    later = _renewals_to_reach(terms, soonest_end)
    while not (coming := _dates(terms, later, today, lead_days)).task_due and later < _most_renewals(terms):
        later += 1
    reason = f"The deadline for the term that ends on {current.term_end} passed on {missed}."
    return replace(coming if coming.task_due else current, status=Status.MISSED, reason=reason, missed_deadline=missed)


def _dates(terms: Terms, renewals: int, today: date, lead_days: int) -> Deadline:
    assert terms.notice
    end = term_end(terms, renewals)
    last_day = _before(end, terms.notice, terms.calendar)
    opens = _before(end, terms.notice_opens, terms.calendar) if terms.notice_opens else None
    if opens and opens > last_day:
        raise Unreadable(f"Notice opens {terms.notice_opens} before the end, which is after its deadline.")
    send_by = business_days_before(on_or_before(last_day, terms.calendar), terms.receipt_days, terms.calendar)
    task_day = min(on_or_before(last_day - timedelta(lead_days), terms.calendar), send_by)
    status, reason = (Status.URGENT, f"The task's day was {task_day}.") if task_day < today else (Status.OPEN, "")
    task_due = max(task_day, today) if today <= last_day else None
    return Deadline(status, end, last_day, send_by, task_due, reason, notice_from=opens, renewals=renewals)


def _renewals_to_reach(terms: Terms, day: date) -> int:
    """The fewest renewals after which the contract still runs on this day, or else all that it allows."""
    if not (terms.end and terms.renewal and (term := terms.renewal.term)):
        return 0
    renewals = max(0, (day - terms.end).days // (term.count * MOST_DAYS[term.unit]))  # never too many
    while term_end(terms, renewals) < day:
        renewals += 1
    return int(min(renewals, _most_renewals(terms)))


def _most_renewals(terms: Terms) -> float:
    if terms.renewal is None or terms.renewal.term is None:
        return 0
    return min((each for each in (terms.renewal.times, terms.max_renewals) if each is not None), default=float("inf"))


def _before(day: date, period: Period, calendar: str) -> date:
    if period.unit is Unit.BUSINESS_DAY:
        return business_days_before(day, period.count, calendar)
    return day - _span(period)


@functools.lru_cache(maxsize=4096)
def _span(period: Period, times: int = 1) -> timedelta | relativedelta:
    count = period.count * times
    if period.unit in (Unit.MONTH, Unit.YEAR):
        return relativedelta(months=count * 12 if period.unit is Unit.YEAR else count)
    return timedelta(count * MOST_DAYS[period.unit])
