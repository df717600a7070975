"""A tool changes its business key, and still knows what it did before."""

import threading

import pytest
from msgspec.structs import replace

from audit.entries import COMMAND_LINE
from opsconsole.configuration.config_file import apply
from opsconsole.operations.duplicates import key_recipes
from opsconsole.operations.models import Key, Operation, Recipe
from opsconsole.tools import Conflict
from tests.office import at_once, later, step
from tests.receiver import answer

pytestmark = pytest.mark.usefixtures("billing")

INVOICE = {"invoice": "a-1"}
KEYS = {
    "none": lambda call: (),
    "invoice": lambda call: (call.arguments["invoice"],),
    "both": lambda call: (call.arguments["invoice"], call.arguments["amount"]),
    "upper": lambda call: (call.arguments["invoice"].upper(),),
    "joined": lambda call: ("{invoice}/{amount}".format(**call.arguments),),
}
TOOL = """
[[tools]]
name = "bill"
risk = "low"
business_key = %s
steps = [{ name = "charge", destination = "billing", path = "/charge" }]
[tools.schema]
type = "object"
required = ["invoice", "supplier"]
properties = { invoice = { type = "string" }, supplier = { type = "string" }, note = { type = "string" } }
"""


def keyed(office, key, **options):
    tool = office.offer(step(), **options)
    plan = tool.plan
    tool.plan = lambda call: replace(plan(call), business_key=key(call))
    return tool


@pytest.mark.parametrize(("before", "after"), [(a, b) for a in KEYS for b in KEYS if a != b])
def test_a_python_tool_knows_what_it_did_under_another_key(office, receiver, before, after):
    keyed(office, KEYS[before])
    first = office.work(office.propose(arguments=INVOICE))
    keyed(office, KEYS[after])
    with later(hours=1 if after == "none" else 1000):
        repeat = office.work(office.propose(arguments=INVOICE))
        assert str(first.id) in (str(repeat.id), repeat.detail) and len(receiver.effects) == 1
        assert office.propose(arguments={"invoice": "a-2"}).state == "processing"


def test_old_and_new_code_that_run_side_by_side_know_each_others_work(office, receiver):
    for number, name in enumerate(["both", "invoice", "both", "invoice"]):
        keyed(office, KEYS[name])
        office.propose(arguments={"invoice": f"a-{number}"})
    repeat = office.work(office.propose(arguments={"invoice": "a-2", "amount": "11.00"}))
    assert (repeat.reason, len(receiver.effects)) == ("suspected_duplicate", 4)


def test_a_key_that_holds_the_day_lets_the_same_call_through_on_another_day(office):
    keyed(office, lambda call: (call.arguments["invoice"], str(call.proposed_on)))
    office.work(office.propose(arguments=INVOICE))
    with later(days=2):
        assert office.propose(arguments=INVOICE).state == "processing"


@pytest.mark.parametrize(("before", "after"), [("none", "invoice"), ("invoice", "both"), ("invoice", "none")])
def test_a_rejection_outlasts_the_change_but_not_its_week(office, before, after):
    keyed(office, KEYS[before], risk="medium")
    rejected = office.reject(office.propose(arguments=INVOICE))
    keyed(office, KEYS[after], risk="medium")
    with later(days=6):
        assert office.propose(arguments=INVOICE) == rejected
    with later(days=8):
        assert office.propose(arguments=INVOICE) != rejected


def test_what_failed_before_the_change_and_proves_applied_after_it_is_known(office, receiver):
    keyed(office, KEYS["both"])
    receiver.script("/charge", answer(422))
    failed = office.work(office.propose(arguments=INVOICE))
    keyed(office, KEYS["invoice"])
    office.propose()
    Operation.objects.filter(pk=failed.pk, state="failed").update(alert="charge")  # as a late answer leaves it
    assert office.propose(arguments=INVOICE).detail == str(failed.id)


def test_a_proposal_that_is_overtaken_by_the_change_takes_the_new_key_too(office, receiver):
    old = keyed(office, KEYS["both"])
    office.propose()
    plan = old.plan

    def overtaken(call):
        if not Recipe.objects.filter(names=["invoice"]).exists():
            keyed(office, KEYS["invoice"])
            at_once(office.propose)
            keyed(office, KEYS["both"])
        return plan(call)

    old.plan = overtaken
    first = office.propose(arguments=INVOICE)
    keyed(office, KEYS["invoice"])
    assert office.propose(arguments=INVOICE) == first


def test_apply_changes_the_key_while_agents_work(office, receiver):
    apply((TOOL % '["supplier", "invoice"]').encode(), COMMAND_LINE)
    _, token = office.add_agent("biller", tools=["bill"])
    under_way, changed = threading.Barrier(4, timeout=30), threading.Event()

    def bill(invoice, **more):
        return office.propose("bill", {"invoice": invoice, "supplier": "Acme", **more}, token=token)

    def agent(name):
        done = [bill(f"{name}-first")]
        under_way.wait()
        while not changed.is_set() and len(done) < 200:
            done.append(bill(f"{name}-{len(done)}"))
        return [*done, bill(f"{name}-last")]

    def admin():
        under_way.wait()
        apply((TOOL % '["invoice"]').encode(), COMMAND_LINE)
        changed.set()
        return []

    paid = [each for done in at_once(admin, *[lambda x=x: agent(x) for x in "abc"]) for each in done]
    for operation in paid:
        with pytest.raises(Conflict, match=str(operation.id)):
            bill(operation.plan.arguments["invoice"], note="again")
    assert Operation.objects.count() == len(paid)


@pytest.mark.parametrize("limit", ["BATCH", "STRETCH"])
def test_a_long_history_is_keyed_over_several_calls(office, monkeypatch, limit):
    keyed(office, KEYS["none"])
    earlier = [office.propose(arguments={"invoice": f"a-{number}"}) for number in range(5)]
    keyed(office, KEYS["invoice"])
    monkeypatch.setattr(key_recipes, limit, 2)
    with monkeypatch.context() as impatient, pytest.raises(Conflict, match="Try again"):
        impatient.setattr(key_recipes, "PATIENCE", -1)
        office.propose(arguments=INVOICE)
    assert [office.propose(arguments=each.plan.arguments) for each in earlier] == earlier
    assert Key.objects.filter(kind="business").count() == 5
