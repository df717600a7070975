import io
import json

import pytest
from django.core.management import CommandError, call_command

from audit.models import Entry
from opsconsole.operations import agents
from opsconsole.operations.gate import edits
from opsconsole.operations.models import Rule
from opsconsole.operations.thread import answers, questions
from opsconsole.people.models import Notification
from tests.finance import applied
from tests.office import GROUP, fresh, later, step

NOTHING = {"stricter": 0, "denied": 0, "looser": 0, "looser_but_rejected": 0}


def rule(name, then, comparison, more=""):
    conditions = f'[{{ argument = "amount", {comparison} }}]'
    terms = f'tools = ["pay"]\nconditions = {conditions}\nthen = "{then}"\napprover_group = "{GROUP}"'
    return f'[[rules]]\nname = "{name}"\n{terms}\n{more}\n'


SMALL = rule("Small", "allow", 'under = "50"')


@pytest.fixture
def simulate(tmp_path):
    def simulate(text, *options):
        (file := tmp_path / "rules.toml").write_text(text)
        call_command("simulate", str(file), *options, stdout=(out := io.StringIO()))
        return json.loads(out.getvalue()) if "--json" in options else out.getvalue()

    return simulate


@pytest.fixture
def pay(office, billing):
    office.offer(step(), risk="medium")
    invoices = map(str, range(1000))
    return lambda amount, invoice="": office.propose(arguments={"invoice": invoice or next(invoices), "amount": amount})


def test_it_counts_each_kind_and_changes_nothing(office, pay, simulate):
    with later(days=-100):
        office.reject(pay("5"))
    for amount in ("10", "-10", "60", "2000", "9000"):
        office.approve(pay(amount))
    rejected = office.reject(pay("20"), "Wrong payee")
    before = Entry.objects.count(), Notification.objects.count()
    file = SMALL + rule("Large", "high", 'over = "1000"') + rule("Huge", "deny", 'over = "5000"')
    counts = {"operations": 6, "stricter": 1, "denied": 1, "looser": 2, "looser_but_rejected": 1}
    assert simulate(file, "--json") == counts
    assert simulate(file, "--json", "--days", "200")["looser_but_rejected"] == 2
    assert f"{rejected.id} 'Pay 6' 'Wrong payee'" in simulate(file)
    assert simulate("", "--json") == {"operations": 6, **NOTHING}
    assert (Rule.objects.count(), (Entry.objects.count(), Notification.objects.count())) == (0, before)
    assert pay("10").reason == "risk"


def test_a_standing_approval_yields_as_it_does_at_the_gate(pay, simulate):
    for amount, invoice in [("10", "A"), ("10", "A"), ("40", "B"), ("15", "C"), ("15", "D")]:
        pay(amount, invoice)
    assert simulate(SMALL, "--json")["looser"] == 4  # not the suspected duplicate
    assert simulate(SMALL + "sample = 1", "--json")["looser"] == 0
    applied(rule("Ask", "medium", 'over = "30"'))
    assert simulate(SMALL, "--json")["looser"] == 3
    applied('caps = [{ name = "Day", agent = "contract-agent", tools = ["pay"], sum_of = "amount", limit = 30 }]')
    assert simulate(SMALL, "--json")["looser"] == 2


def test_switching_a_rule_off_goes_back_to_the_tools_own_risk(office, pay, simulate):
    office.offer(step(), risk="low")
    applied(rule("Large", "high", 'over = "1000"'))
    office.reject(pay("2000"))
    pay("10")
    counts = simulate('rules = [{ name = "Large", is_active = false }]', "--json")
    assert counts == {"operations": 2, **NOTHING, "looser": 1, "looser_but_rejected": 1}


def test_an_edited_operation_is_tried_as_it_was_proposed(office, pay, simulate):
    operation = pay("10")
    edit = edits.Edit(operation.id, office.manager, operation.digest, {"invoice": "0", "amount": "70"})
    edits.edit_and_approve(edit, edits.preview(edit).preview_digest)
    assert "though it was edited or replaced: 1" in simulate(SMALL)


@pytest.mark.parametrize(
    ("decision", "though"), [("reject", "a person rejected it"), ("approve", "it was edited or replaced")]
)
def test_a_replaced_operation_is_tried_as_it_was_proposed(office, pay, simulate, decision, though):
    operation, caller = pay("10"), agents.authenticate(office.token)
    questions.ask(operation.id, office.manager, str(caller.actor), "Is that all?")
    [question] = fresh(operation).progress.questions
    replaced = answers.answer_as_agent(operation.id, caller, question, "No.", {"invoice": "0", "amount": "70"})
    getattr(office, decision)(replaced)
    assert f"though {though}: 1" in simulate(SMALL)


def test_it_says_what_becomes_of_waiting_work(office, pay, simulate):
    for amount in ("10", "60", "2000", "9000"):
        pay(amount)
    office.approve(pay("3000"))
    report = simulate(SMALL + rule("Large", "high", 'over = "1000"') + rule("Huge", "deny", 'over = "5000"'))
    assert [line[-3:] for line in report.partition("waiting work\n")[2].splitlines()] == [": 1"] * 4


def test_bad_input_is_refused(office, simulate):
    with pytest.raises(CommandError, match="name its tools"):
        simulate('rules = [{ name = "All", then = "allow" }]')
    with pytest.raises(CommandError, match="--days"):
        simulate("", "--days", "0")
