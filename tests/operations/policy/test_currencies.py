"""Amounts in different currencies are neither added nor compared."""

import pydantic
import pytest

from opsconsole.operations.models import CapUse
from opsconsole.operations.policy import currencies, rules
from opsconsole.tools import Invalid
from tests.finance import applied
from tests.office import later, step


class Arguments(pydantic.BaseModel):
    invoice: str = "A"
    amount: str | list[str]
    currency: str | None = None


@pytest.fixture
def pay(office, billing):
    office.offer(step(), repeatable=True).Arguments = Arguments
    return lambda amount, currency: office.propose(arguments={"amount": amount, "currency": currency})


def runs(*operations):
    return [each.state != "awaiting_approval" for each in operations]


def cap(limit, currency="", sum_of="amount"):
    applied(f"""[[caps]]\nname = "Daily {currency}"\nagent = "contract-agent"\ntools = ["pay"]
                sum_of = "{sum_of}"\nlimit = {limit}\ncurrency = "{currency}"\n""")


def test_a_days_total_is_in_the_currency_of_its_first_call(pay):
    cap(1000)
    assert runs(pay("900", "TRY"), pay("50", "EUR"), pay("1", None), pay("100", " try")) == [True, False, False, True]
    assert CapUse.objects.values_list("used", "currency").get() == (1000, "TRY")
    with later(days=1):
        assert runs(pay("50", "EUR"), pay("1", "TRY")) == [True, False]


def test_each_currency_can_have_a_cap_and_the_others_go_to_a_person(pay):
    cap(1000, "TRY"), cap(200, "eur")
    assert runs(pay("1", "USD"), pay("1", None), pay("900", "TRY"), pay("200", "EUR")) == [False, False, True, True]
    assert (pay("1", "EUR").detail, runs(pay("100", "TRY"))) == ("Daily eur", [True])


def test_a_total_whose_currency_is_not_known_still_counts(pay):
    cap(1000)
    pay("900", "TRY")
    CapUse.objects.update(currency=None)
    assert runs(pay("200", "TRY"), pay("50", "TRY"), pay("1", "EUR")) == [False, True, False]


def test_calls_are_counted_whatever_their_currency(pay):
    cap(2, sum_of="")
    assert runs(pay("1", "TRY"), pay("1", "EUR"), pay("1", "TRY")) == [True, True, False]
    with pytest.raises(Invalid, match="needs an argument to add up"):
        cap(2, "EUR", sum_of="")


def test_a_rules_limit_in_one_currency_lets_no_other_pass(pay):
    rule = '[[rules]]\nname = "Large"\ntools = ["pay"]\ncurrency = "TRY"\nconditions = [%s]'
    with pytest.raises(Invalid, match="A currency needs a condition"):
        applied(rule % '{ argument = "invoice", equals = "A" }')
    applied(rule % '{ argument = "amount", over = "10000" }')
    assert runs(pay("9000", "TRY"), pay("10001", "TRY"), euros := pay("9000", "EUR")) == [True, False, False]
    assert "not in TRY" in rules.unread_in_words(euros.plan.rulings[0])


@pytest.mark.parametrize(
    ("arguments", "path", "expected"),
    [
        ({"amount": 1}, "amount", {""}),
        ({"amount": 1, "currencyCode": "eur"}, "amount", {"EUR"}),
        ({"amount": 1, "unit": "EUR", "cost_centre": "MKT"}, "amount", {"EUR"}),
        ({"amount": 1, "currency": "EUR", "scope": "ALL"}, "amount", {"EUR"}),
        ({"tutar": 1, "para_birimi": "TRY"}, "tutar", {"TRY"}),
        ({"price": {"value": 1, "currency": "EUR"}, "currency": "TRY"}, "price.value", {"EUR"}),
        ({"lines": [{"sum": 1}, {"sum": 1, "currency": "EUR"}], "currency": "TRY"}, "lines.sum", {"EUR", "TRY"}),
        ({"fee": 1, "fee_currency": "EUR", "currency": "TRY"}, "fee", {"EUR"}),
        ({"amount": 1, "from_currency": "EUR", "to_currency": "TRY"}, "amount", {"EUR", "TRY"}),
    ],
)
def test_an_amounts_currency_is_the_nearest_one(arguments, path, expected):
    assert currencies.of(arguments, path) == expected
