import pytest
from hypothesis import given, settings, strategies as st

from opsconsole.legalops.deadlines.periods import Period, Renewal, Unit, read_period, read_renewal
from opsconsole.legalops.text import Unreadable


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("90 days", "90 days"),
        ("90\u00a0DAYS.", "90 days"),
        ("90-day", "90 days"),
        ("ninety (90) days", "90 days"),
        ("90 (ninety) calendar days' prior written notice", "90 days"),
        ("one hundred and twenty days", "120 days"),
        ("at least forty-five (45) days", "45 days"),
        ("(6) months", "6 months"),
        ("0.5 year", "6 months"),
        ("1,5 yıl", "18 months"),
        ("3 ay", "3 months"),
        ("on iki (12) ay önce", "12 months"),
        ("yüzseksen gün", "180 days"),
        ("30 iş günü", "30 business days"),
        ("30 İŞ GÜNÜ", "30 business days"),
        ("ten working days", "10 business days"),
        ("2 hafta", "2 weeks"),
        ("not less than 60 days' written notice prior to expiry", "60 days"),
        ("en az 30 gün önceden yazılı bildirim", "30 days"),
        ("three calendar months", "3 months"),
        ("1 yıl 6 ay", "18 months"),
        ("one (1) year and six (6) months", "18 months"),
    ],
)
def test_a_period_is_read_as_people_write_it(written, meant):
    assert str(read_period(written)) == meant


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("90", "no unit"),
        ("days", "not a period"),
        ("sixty (90) days", "disagree"),
        ("60 days; 180 days", "several"),
        ("180 days / 6 months", "several"),
        ("4 years, 6 months", "several"),
        ("1 year and 12 months", "several"),
        ("not more than 90 days", "no single"),
        ("30-60 days", "no single"),
        ("-30 days", "no single"),
        ("1.000 days", "no single"),
        ("1.5 months", "whole number"),
        ("30 days after delivery", "not a period"),
        ("500 years", "longer"),
    ],
)
def test_an_uncertain_period_is_not_guessed(written, reason):
    with pytest.raises(Unreadable, match=reason):
        read_period(written)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Successive 1 year", "1 year"),
        ("successive one-year terms", "1 year"),
        ("2 successive 5 years", "2 successive 5 years"),
        ("four (4) additional ten (10) year periods", "4 successive 10 years"),
        ("month-to-month", "1 month"),
        ("Yıllık", "1 year"),
        ("birer yıllık", "1 year"),
        ("2 yıllık", "2 years"),
        ("SÜRESİZ", "perpetual"),
    ],
)
def test_a_renewal_is_read_as_people_write_it(written, meant):
    assert str(read_renewal(written)) == meant


@pytest.mark.parametrize(
    "written",
    ["2 5 years", "ten five-year terms", "twenty one-year terms", "two additional years", "0 days", "5 business days"],
)
def test_an_uncertain_renewal_is_not_guessed(written):
    with pytest.raises(Unreadable):
        read_renewal(written)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 100), st.sampled_from(Unit), st.none() | st.integers(0, 999))
def test_what_is_stored_reads_back_the_same(count, unit, times):
    period = Period(count, unit)
    assert read_period(str(period)) == period
    if unit is not Unit.BUSINESS_DAY:
        assert read_renewal(str(Renewal(period, times))) == Renewal(period, times)
