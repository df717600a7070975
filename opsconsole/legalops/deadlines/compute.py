"""From a contract's terms to the day by which notice must be given. Nothing here reads the clock or the database."""

from calendar import monthrange
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import StrEnum

from opsconsole.phrases import Text, lines, phrase, sentences

from ..text import Unreadable
from .calendars import DAY, business_days_before, on_or_before, opening_day
from .periods import Period, Renewal, Unit

LEAD_DAYS = 10
FEWEST_DAYS = {Unit.DAY: 1, Unit.BUSINESS_DAY: 1, Unit.WEEK: 7, Unit.MONTH: 28, Unit.YEAR: 365}
MOST_DAYS = {Unit.DAY: 1, Unit.WEEK: 7, Unit.MONTH: 31, Unit.YEAR: 366}
MONTHS = {Unit.MONTH: 1, Unit.YEAR: 12}


class Status(StrEnum):
    OPEN = "open"
    URGENT = "urgent"
    MISSED = "missed"
    EXPIRED = "expired"
    OPEN_ENDED = "open_ended"
    NEEDS_REVIEW = "needs_review"
    ARCHIVED = "archived"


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
    unread: tuple[Text, ...] = ()  # why some of the above could not be read
    archived: bool = False
    renewal_unknown: bool = False


@dataclass(frozen=True, slots=True)
class Deadline:
    status: Status
    term_end: date | None = None
    notice_deadline: date | None = None
    send_by: date | None = None
    task_due: date | None = None  # set exactly when notice can still be given
    why: Text = ""
    notice_from: date | None = None
    missed_deadline: date | None = None
    renewals: int = 0  # how many lie between the first term and `term_end`

    @property
    def reason(self) -> str:
        return str(self.why)


def deadline(terms: Terms, today: date, lead_days: int = LEAD_DAYS) -> Deadline:
    if terms.archived:
        return Deadline(Status.ARCHIVED, why=phrase("The contract is archived."))
    if doubt := _doubt(terms):
        return Deadline(Status.NEEDS_REVIEW, why=doubt)
    if terms.end is None:
        return Deadline(Status.OPEN_ENDED, why=phrase("The contract has no end."))
    renewals = renewals_to_reach(terms, today)
    end = term_end(terms, renewals)
    if end < today and terms.renewal == Renewal(None) and terms.max_renewals != 0:
        return Deadline(Status.OPEN_ENDED, why=phrase("The contract has run on without end since %(end)s.", end=end))
    if end < today and terms.renewal_unknown:
        why = phrase("The first term ended on %(end)s, and the register does not say whether it renews.", end=end)
        return Deadline(Status.NEEDS_REVIEW, why=why)
    if end < today:
        return Deadline(Status.EXPIRED, end, why=phrase("The last term ended on %(end)s.", end=end), renewals=renewals)
    try:
        return _coming_deadline(terms, renewals, today, lead_days)
    except Unreadable as problem:
        return Deadline(Status.NEEDS_REVIEW, why=problem.args[0])


def passed_terms(terms: Terms, today: date, since: date | None = None) -> list[Deadline]:
    """The terms that renew and whose deadline has passed, from the one that ran on `since` or runs today.

    Where the notice period is longer than a term, there are several that have not even begun.
    """
    found: list[Deadline] = []
    if deadline(terms, since or today).notice_deadline:
        renewals = renewals_to_reach(terms, since or today)
        with suppress(Unreadable):
            while _goes_on(terms, renewals) and not (dates := _dates(terms, renewals, today, 0)).task_due:
                found.append(dates)
                renewals += 1
    return found


def term_nearest(terms: Terms, end: date, today: date, lead_days: int = LEAD_DAYS) -> Deadline | None:
    """The dates of the term that ends on this day, or else of the one that ends nearest to it and is not over.

    None if there is no such term, or its deadline cannot be worked out.
    """
    if terms.archived or _doubt(terms) or terms.end is None or terms.notice is None:
        return None
    later = renewals_to_reach(terms, end)
    if term_end(terms, later) != end:
        running = renewals_to_reach(terms, today)
        near = max(later - 1, running), max(later, running)
        later = min(near, key=lambda renewals: abs(term_end(terms, renewals) - end))
        if term_end(terms, later) < today:
            return None
    with suppress(Unreadable):
        return _dates(terms, later, today, lead_days)
    return None


def missing(dates: Deadline, passed: Deadline) -> Deadline:
    """The coming dates, together with a missed deadline."""
    day = passed.notice_deadline
    why = phrase("The deadline for the term that ends on %(end)s passed on %(day)s.", end=passed.term_end, day=day)
    return replace(dates, status=Status.MISSED, why=why, missed_deadline=day)


def term_end(terms: Terms, renewals: int) -> date:
    """A term's end, counted from the first term's so that monthly terms do not drift to the 28th."""
    assert terms.end
    if renewals == 0:
        return terms.end
    assert terms.renewal and terms.renewal.term
    return _shifted(terms.end + DAY, terms.renewal.term, renewals) - DAY


def arithmetic(terms: Terms, dates: Deadline) -> Text:
    """How the dates came about, for a person to check."""
    if dates.notice_deadline is None or terms.notice is None:
        return dates.why
    found, end = [dates.why] if dates.missed_deadline else [], dates.term_end
    if dates.renewals and terms.renewal and (term := terms.renewal.term):
        length = phrase("%(times)s × %(term)s", times=dates.renewals, term=term.worded)
        found.append(phrase("Term ends: %(first)s + %(length)s = %(end)s.", first=terms.end, length=length, end=end))
    if dates.notice_from and terms.notice_opens:
        working = subtraction(end, terms.notice_opens, dates.notice_from)
        found.append(phrase("Notice may be given from: %(working)s.", working=working))
    working = subtraction(end, terms.notice, dates.notice_deadline)
    found.append(phrase("Last day for notice: %(working)s.", working=working))
    closed = phrase("calendar %(code)s", code=terms.calendar) if terms.calendar else phrase("weekends closed")
    receipt = Period(terms.receipt_days, Unit.BUSINESS_DAY)
    send_by = phrase(
        "Send by: the business day on or before it (%(closed)s)%(receipt)s = %(day)s.",
        closed=closed,
        receipt=phrase(" − %(period)s for receipt", period=receipt.worded) if receipt.count else "",
        day=dates.send_by,
    )
    return lines(*found, send_by)


def subtraction(end: date | None, period: Period, day: date) -> Text:
    return phrase("%(end)s − %(period)s = %(day)s", end=end, period=period.worded, day=day)


def _doubt(terms: Terms) -> Text:
    renewal = terms.renewal
    if terms.unread:
        return sentences(*terms.unread)
    if terms.start and terms.end and terms.end < terms.start:
        return phrase("The end date %(end)s is before the start date %(start)s.", end=terms.end, start=terms.start)
    if terms.open_ended and renewal and renewal.term:
        return phrase("The contract is said to have no end, but also to renew for %(term)s.", term=renewal.term.worded)
    if terms.end is None and not terms.open_ended and renewal != Renewal(None):
        return phrase("There is no end date.")
    if terms.max_renewals and renewal is None:
        return phrase("There is a number of renewals, but no renewal term.")
    if renewal and len({renewal.times, terms.max_renewals} - {None}) > 1:
        return phrase(
            "The renewal term allows %(times)s renewals, but max_renewals says %(most)s.",
            times=renewal.times,
            most=terms.max_renewals,
        )
    return ""


def _coming_deadline(terms: Terms, renewals: int, today: date, lead_days: int) -> Deadline:
    current = _dates(terms, renewals, today, lead_days) if terms.notice else None
    if current and current.task_due:
        return current
    if not _goes_on(terms, renewals):  # it ends by itself, so there is nothing to miss
        end = term_end(terms, renewals)
        why = phrase("The contract ends on %(end)s, and does not renew.", end=end)
        return Deadline(Status.OPEN, end, why=why, renewals=renewals)
    if not (terms.notice and current):
        raise Unreadable(phrase("There is no notice period."))
    # A notice period can be longer than a term, so the next deadline may be several terms on.
    soonest_end = today + timedelta(terms.notice.count * FEWEST_DAYS[terms.notice.unit])
    later = renewals_to_reach(terms, soonest_end)
    while not (coming := _dates(terms, later, today, lead_days)).task_due and later < _most_renewals(terms):
        later += 1
    return missing(coming if coming.task_due else current, current)


def _dates(terms: Terms, renewals: int, today: date, lead_days: int) -> Deadline:
    assert terms.notice
    end = term_end(terms, renewals)
    last_day = before(end, terms.notice, terms.calendar)
    opens = _opens(end, terms.notice_opens, terms.calendar) if terms.notice_opens else None
    if terms.notice_opens and opens and opens > last_day:
        period = terms.notice_opens.worded
        raise Unreadable(phrase("Notice opens %(period)s before the end, which is after its deadline.", period=period))
    send_by = send_by_for(last_day, terms)
    task_day = min(on_or_before(last_day - timedelta(lead_days), terms.calendar), send_by)
    status = Status.URGENT if task_day < today else Status.OPEN
    why = phrase("The task's day was %(day)s.", day=task_day) if task_day < today else ""
    task_due = max(task_day, today) if today <= last_day else None
    return Deadline(status, end, last_day, send_by, task_due, why, notice_from=opens, renewals=renewals)


def renewals_to_reach(terms: Terms, day: date) -> int:
    """The fewest renewals after which the contract still runs on this day, or else all that it allows."""
    if not (terms.end and terms.renewal and (term := terms.renewal.term)):
        return 0
    renewals = max(0, (day - terms.end).days // (term.count * MOST_DAYS[term.unit]))  # never too many
    while term_end(terms, renewals) < day:
        renewals += 1
    return int(min(renewals, _most_renewals(terms)))


def _goes_on(terms: Terms, renewals: int) -> bool:
    """Whether, without notice, the contract outlasts the term that follows so many renewals."""
    if terms.renewal_unknown:
        return renewals == 0  # it may
    return renewals < _most_renewals(terms) or (terms.renewal == Renewal(None) and terms.max_renewals != 0)


def _most_renewals(terms: Terms) -> float:
    if terms.renewal is None or terms.renewal.term is None:
        return 0
    return min((each for each in (terms.renewal.times, terms.max_renewals) if each is not None), default=float("inf"))


def send_by_for(last_day: date, terms: Terms) -> date:
    return business_days_before(on_or_before(last_day, terms.calendar), terms.receipt_days, terms.calendar)


def before(day: date, period: Period, calendar: str) -> date:
    if period.unit is Unit.BUSINESS_DAY:
        return business_days_before(day, period.count, calendar)
    return _shifted(day, period, -1)


def _opens(end: date, period: Period, calendar: str) -> date:
    return opening_day(end, period.count, calendar) if period.unit is Unit.BUSINESS_DAY else _shifted(end, period, -1)


def _shifted(day: date, period: Period, times: int) -> date:
    """Months are added here, since `relativedelta` would take a third of a deadline's time."""
    count = period.count * times
    if period.unit not in MONTHS:
        return day + timedelta(count * MOST_DAYS[period.unit])
    year, month = divmod(day.year * 12 + day.month - 1 + count * MONTHS[period.unit], 12)
    return date(year, month + 1, day.day if day.day <= 28 else min(day.day, monthrange(year, month + 1)[1]))
