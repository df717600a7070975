"""Where a clause plainly says something else than a contract's terms. Each reason gives both sides."""

import functools
from contextlib import suppress
from datetime import date

from dateutil.relativedelta import relativedelta

from opsconsole.phrases import Text, phrase, sentences

from ..deadlines.calendars import DAY
from ..deadlines.compute import Terms, before, renewals_to_reach, term_end
from ..deadlines.periods import Period, Unit
from ..text import Unreadable
from .statements import FixedDay, Statements, read_clause

DISAGREEMENT = "disagreement"  # its key among the doubts of a contract
LEAP_CYCLE = 4  # terms: a count of days can fall on the clause's day in three years out of four


def disagreement(clause: str, terms: Terms, today: date) -> Text:
    """Empty if the clause agrees with the terms, or says nothing plain about them."""
    said = read_clause(clause)
    found = [_on_renewals(said, terms, today), _on_length(said, terms), _on_notice(said, terms), _on_day(said, terms)]
    return sentences(*filter(None, found)) if any(found) else ""


def _on_renewals(said: Statements, terms: Terms, today: date) -> Text:
    if terms.end is None or (terms.renewal and not terms.renewal.term):
        return ""
    most = _most_renewals(terms)
    if most == 0:
        # A clause that only speaks of the next term changes no deadline while the first one runs.
        wrong = said.renews_itself and (said.repeats or terms.end < today)
        return phrase("By the clause it renews by itself, but by the terms it does not renew.") if wrong else ""
    if said.never_renews:
        return phrase("By the clause it does not renew, but by the terms it renews by itself.")
    if said.renews_by_choice:
        return phrase("By the clause it renews only if a party chooses so, but by the terms it renews by itself.")
    stated = said.times is not None or (said.repeats and said.renews_itself)
    if stated and said.times != most:
        return phrase(
            "By the clause it renews %(clause)s, but by the terms %(terms)s.",
            clause=_how_often(said.times),
            terms=_how_often(most),
        )
    if said.has_longest and most is None:
        return phrase("By the clause it can run only so many years, but by the terms it renews without limit.")
    return ""


def _most_renewals(terms: Terms) -> int | None:
    if terms.renewal is None:
        return 0
    return terms.renewal.times if terms.max_renewals is None else terms.max_renewals


def _how_often(times: int | None) -> Text:
    if times is None:
        return phrase("without limit")
    return phrase("once") if times == 1 else phrase("%(times)s times", times=times)


def _on_length(said: Statements, terms: Terms) -> Text:
    if terms.renewal and (term := terms.renewal.term) and said.lengths and not _among(term, said.lengths):
        return phrase(
            "By the clause a renewal lasts %(clause)s, but by the terms %(terms)s.",
            clause=said.lengths[0].worded,
            terms=term.worded,
        )
    return ""


def _on_notice(said: Statements, terms: Terms) -> Text:
    if terms.notice is None:
        return ""
    if _among(terms.notice, said.windows):
        return phrase(
            "By the clause notice is given within the last %(period)s, but by the terms before they begin.",
            period=terms.notice.worded,
        )
    notices = [each for each in said.notices if each not in said.windows]
    if notices and not _among(terms.notice, tuple(notices)):
        return phrase(
            "By the clause the notice period is %(clause)s, but by the terms %(terms)s.",
            clause=notices[0].worded,
            terms=terms.notice.worded,
        )
    return ""


def _among(period: Period, others: tuple[Period, ...]) -> bool:
    """A year is twelve months, but three months are not ninety days."""
    return _in_small_units(period) in map(_in_small_units, others)


@functools.lru_cache(maxsize=256)
def _in_small_units(period: Period) -> Period:
    times, unit = {Unit.YEAR: (12, Unit.MONTH), Unit.WEEK: (7, Unit.DAY)}.get(period.unit, (1, period.unit))
    return Period(period.count * times, unit)


def _on_day(said: Statements, terms: Terms) -> Text:
    if not (terms.end and terms.notice):
        return ""
    # "90 days before 31 December" names the term's end or the next one's start, and no deadline.
    ends = {(day.month, day.day) for day in (terms.end, terms.end + DAY)}
    days = [each for each in said.fixed_days if (each.day.month, each.day.day) not in ends]
    with suppress(Unreadable):  # a calendar whose holidays are not known is a doubt of its own
        for fixed in days[:LEAP_CYCLE]:
            for deadline in _deadlines(fixed, terms):
                if not any(_falls_on(each, deadline) for each in days):
                    return phrase(
                        "By the clause notice is due by %(clause)s, but by the terms by %(terms)s.",
                        clause=_in_year_of(deadline, fixed.day) if fixed.yearly else fixed.day,
                        terms=deadline,
                    )
    return ""


def _deadlines(fixed: FixedDay, terms: Terms) -> list[date]:
    """The deadlines that the terms give for the years of which the fixed day speaks."""
    assert terms.notice
    most = _most_renewals(terms) if terms.renewal and terms.renewal.term else 0
    if fixed.yearly:
        renewals = [*range(LEAP_CYCLE if most is None else min(most + 1, LEAP_CYCLE))]
    else:
        renewals = [renewals_to_reach(terms, fixed.day)]
    return [before(term_end(terms, each), terms.notice, terms.calendar) for each in renewals]


def _falls_on(fixed: FixedDay, deadline: date) -> bool:
    return deadline == (_in_year_of(deadline, fixed.day) if fixed.yearly else fixed.day)


def _in_year_of(deadline: date, day: date) -> date:
    return day + relativedelta(year=deadline.year)
