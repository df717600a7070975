import json
from functools import partial

import pytest
from msgspec.structs import replace

from audit.entries import COMMAND_LINE
from audit.models import Entry
from opsconsole.operations import agents, pauses, tool_registry
from opsconsole.operations.models import Agent, CapUse, Operation, Rule
from opsconsole.operations.policy import conditions, rules
from opsconsole.people.directory import user_named
from opsconsole.tools import Conflict, Forbidden, Invalid
from tests.finance import applied, finance_file
from tests.office import GROUP, Pay, at_once, fresh, later, step
from tests.receiver import answer, drop

LARGE = '[{ argument = "amount", over = "1000" }]'


def rule(name="Large", then="medium", when=LARGE, more=""):
    return applied(f"""[[rules]]\nname = "{name}"\ntools = ["pay"]\nconditions = {when}\nthen = "{then}"
                       approver_group = "{GROUP}"\n{more}""")


def cap(limit, sum_of="", name="Daily"):
    return applied(f"""[[caps]]\nname = "{name}"\nagent = "contract-agent"\ntools = ["pay"]
                       limit = {limit}\nsum_of = "{sum_of}"\n""")


@pytest.fixture
def pay(office, billing):
    office.offer(step(), repeatable=True)
    return lambda amount="1", **options: office.propose(arguments={"invoice": "A", "amount": amount}, **options)


def asks(operation):
    return operation.state == "awaiting_approval"


def test_conditions_compare_exactly_or_say_that_they_cannot():
    def holds(value, **comparison):
        check = conditions.checker(conditions.from_declared({"argument": "a.b", **comparison}))
        return check(conditions.Values({"a": value}, "a.b"))

    amounts = ["1000", "1000.00", "999", 1000, "1000.000000000000000000000000000001", 1000.5, "9000", 1e21]
    assert [holds({"b": each}, over="1000") for each in amounts] == [False] * 4 + [True] * 4
    for odd in ["NaN", "Infinity", "1e9", "1,5", "1_0", "", "٩", "1\n", None, True, {}, [], float("nan")]:
        assert holds({"b": odd}, over="1000") is holds({"b": odd}, under="1000") is None
    assert holds({}, equals="x") is holds("text", contains="x") is None
    assert holds([{"b": "1"}, {"b": "-2"}], under="0") is True
    assert holds([{"b": "1"}, {}], under="0") is None
    assert holds({"b": 5}, equals="5.00") is holds({"b": True}, equals="Yes") is True
    assert holds({"b": " İRAN\u200b"}, one_of=["x", "iran"]) is holds({"b": ["a FESİH"]}, contains="fesih") is True
    assert holds({"b": "Iraq"}, one_of=["Iran"]) is holds({"b": []}, contains="x") is False
    for disguised in ["K\u0420", "\u041a\u0420", "\u039a\u03a1", "k\u0440"]:  # Cyrillic and Greek letters
        assert holds({"b": disguised}, one_of=["KP"]) is holds({"b": f"to {disguised}."}, contains="kp") is True
    assert holds({"b": "\u0410-17"}, equals="A-17") is holds({"b": "s\u04e7zleşme"}, equals="Sözleşme") is True
    assert holds({"b": "M\u043eсква"}, equals="Москва") is holds({"b": "МОСКВА"}, equals="Москва") is True
    assert holds({"b": "Москва"}, equals="Tehran") is holds({"b": "5 μg"}, contains="kg") is False


def test_the_strictest_rule_wins_and_is_audited(office, pay):
    rule("Two", more="approvals = 2")
    rule("High", "high")
    assert not asks(pay("1000.00"))
    operation = pay("1000.01")
    assert (operation.risk, operation.plan.approvals) == ("high", 2)
    entry = Entry.objects.get(operation=operation.id, action="approval.requested")
    assert [each["rule"] for each in json.loads(entry.details)["rules"]] == ["High", "Two"]
    assert asks(office.approve(operation))
    assert office.work(office.approve(operation, office.user("second", manages=[GROUP]))).state == "completed"
    rule("Never", "deny")
    with pytest.raises(Forbidden, match="Never"):
        pay("1000.01")


def test_nothing_lowers_risk_or_quorum(office, pay):
    office.offer(step(), risk="high", approvals=3)
    rule()
    plan = pay("5000").plan
    assert (plan.risk, plan.approvals) == ("high", 3)


def test_a_rule_covers_only_its_agents_and_only_while_active(office, pay):
    _, token = office.add_agent("other")
    rule(more='agents = ["other"]')
    assert (asks(pay("5000")), asks(pay("5000", token=token))) == (False, True)
    rule(more="is_active = false")
    assert not asks(pay("5000", token=token))


def test_the_gate_does_not_fail_open(office, pay, client, monkeypatch):
    rule()
    headers = {"Authorization": f"Bearer {office.token}", "Idempotency-Key": "k"}
    twice = '{"invoice": "A", "amount": "5000", "amount": "1"}'
    for arguments in ['{"a":', "null", "[]", '{"invoice": "A", "amount": NaN}', twice]:
        for sent in (arguments, json.dumps(arguments)):
            body = f'{{"tool": "pay", "arguments": {sent}}}'
            assert client.post("/api/v1/operations", body, "application/json", headers=headers).status_code in (
                400,
                422,
            )
    with monkeypatch.context() as patch:
        patch.setattr(rules.Compiled, "applied_to", lambda *_: 1 / 0)
        with pytest.raises(Forbidden, match="could not be evaluated"):
            pay()
    assert not Operation.objects.exists()
    unclear = pay("NaN")
    assert asks(unclear) and unclear.plan.rulings[0].unread == ("amount",)
    rule(then="deny")
    with pytest.raises(Forbidden, match="amount is missing or cannot be compared"):
        pay("a lot")


def test_a_rule_added_at_the_gate_voids_the_page_or_stops_approval(office, pay):
    rule()
    operation = pay("5000")
    rule("High", "high")
    with pytest.raises(Conflict, match="changed"):
        office.approve(operation)
    assert fresh(operation).risk == "high"
    rule("Never", "deny")
    with pytest.raises(Forbidden, match="Never"):
        office.approve(fresh(operation))
    assert office.reject(fresh(operation)).state == "rejected"


@pytest.mark.parametrize("then", ["deny", "medium", "high"])
def test_a_rule_added_later_stops_what_is_not_yet_sent(office, pay, then):
    large, small = pay("5000"), pay("5")
    rule(then=then)
    assert (office.work(large).state, fresh(large).affected, fresh(small).state) == ("needs_human", False, "completed")
    if then == "deny":
        with pytest.raises(Forbidden, match="Large"):
            office.resolve(large, "send_again")
    else:
        office.resolve(large, "send_again")
        assert office.work(large).reason == "resend_needs_approval"
        assert office.work(office.approve(fresh(large))).state == "completed"


@pytest.fixture
def invoice(office, receiver):
    """Declares a tool at this risk, and returns a call of it that has passed the gate and is not yet sent."""

    def invoice(risk):
        applied(finance_file(receiver.url).replace('"high"', f'"{risk}"'))
        token = agents.issue_token(Agent.objects.get(name="billing-agent"), COMMAND_LINE)
        operation = office.propose("pay_invoice", {"invoice": "A", "amount": "1"}, token=token)
        return office.approve(operation, user_named("finance-manager")) if asks(operation) else operation

    return invoice


@pytest.mark.parametrize(("before", "after"), [("low", "medium"), ("low", "high"), ("medium", "high")])
def test_raising_a_tools_risk_stops_what_is_not_yet_sent(office, receiver, invoice, before, after):
    operation = invoice(before)
    applied(f'tools = [{{ name = "pay_invoice", risk = "{after}", approver_group = "{GROUP}" }}]')
    withheld = office.work(operation)
    assert (withheld.state, withheld.digest) == ("needs_human", operation.digest)
    assert withheld.detail == "its tool now has a higher risk than it had"
    office.reject(office.resolve(operation, "send_again"))
    asked = office.work(office.resolve(operation, "send_again"))
    assert (asked.reason, asked.risk, asked.group, receiver.requests) == ("resend_needs_approval", after, GROUP, [])
    assert (office.work(office.approve(asked)).state, len(receiver.effects)) == ("completed", 1)


def test_a_raised_risk_asks_as_many_people_as_the_tool_now_does(office, invoice):
    operation = invoice("low")
    applied('tools = [{ name = "pay_invoice", risk = "medium", approvals = 2 }]')
    asked = office.resolve(office.work(operation), "send_again")
    assert office.work(office.approve(asked, user_named("finance-manager"))).reason == "resend_needs_approval"


@pytest.mark.parametrize(("risk", "change"), [("high", 'risk = "low"'), ("low", "approvals = 2")])
def test_a_change_that_raises_no_risk_stops_nothing(office, invoice, risk, change):
    operation = invoice(risk)
    applied(f'tools = [{{ name = "pay_invoice", {change} }}]')
    assert (office.work(operation).state, fresh(operation).digest) == ("completed", operation.digest)


def test_what_waited_out_a_pause_is_judged_again(office, pay):
    pauses.pause(office.operator, "tool", "pay", "Month end")
    large, small = pay("5000"), pay("5")
    rule(then="high")
    pauses.resume(office.operator, "tool", "pay")
    assert (office.work(large).state, fresh(large).risk, fresh(small).state) == (
        "awaiting_approval",
        "high",
        "completed",
    )


@pytest.mark.parametrize(
    ("when", "problem"),
    [
        ('[{ argument = "amuont", over = "1" }]', "It has: invoice, amount"),
        ('[{ argument = "amount", over = "1,5" }]', "not a number"),
        ('[{ argument = "amount", over = 1.5 }]', "in quotes"),
        ('[{ argument = "amount", above = "1" }]', "one of: over"),
        ('[{ argument = "amount", one_of = [] }]', "list of 1"),
        ('[{ argument = "amount", contains = " " }]', "Give a value"),
        ('"amount > 5"', "Give a list"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(pay, when, problem):
    with pytest.raises(Invalid, match=problem):
        rule(when=when)
    assert not Rule.objects.exists()


def test_applying_twice_changes_nothing(pay):
    assert (rule(), cap(5), rule(), cap(5)) == ([("Large", None)], [("Daily", None)], [], [])


def test_caps_send_the_rest_to_a_person_until_the_next_day(office, pay):
    cap(3, name="Count")
    cap('"0.30"', "amount")
    assert [asks(pay(each)) for each in ["0.1", "-5", "NaN", "-0.1", "0.11", "0.1"]] == [0, 1, 1, 0, 1, 0]
    over = pay("0")
    assert (over.reason, over.detail) == ("over_cap", "Count")
    assert office.work(office.approve(over)).state == "completed"
    with later(days=1):
        assert not asks(pay("0.3"))


def test_a_cap_is_exact_under_concurrent_proposals_and_a_retry_counts_once(pay):
    cap(50, "amount")
    assert len({each.id for each in at_once(*[partial(pay, "10", key="same")] * 4)}) == 1
    assert sorted(map(asks, at_once(*[partial(pay, "10")] * 10))) == [False] * 4 + [True] * 6
    assert CapUse.objects.get().used == 50


def test_a_rule_names_the_approvers_of_a_tool_that_has_none(office, pay, monkeypatch):
    plan = Pay.plan
    monkeypatch.setattr(Pay, "plan", lambda tool, call: replace(plan(tool, call), group=""))
    with pytest.raises(Invalid, match="Say which group approves"):
        applied('[[rules]]\nname = "All"\nthen = "high"')
    rule(then="high")
    operation = pay("5000")
    with pytest.raises(Forbidden):
        office.approve(operation, office.operator)
    assert office.work(office.approve(operation)).state == "completed"


@pytest.mark.parametrize("then", ["deny", "high"])
def test_no_rule_stops_an_operator_from_sending_an_undo_again(office, billing, receiver, then):
    office.offer(step(undo="resend"), step("book"))
    receiver.script("/book", answer(422))
    receiver.script("/undo-charge", answer(400))
    operation = office.work(office.propose())
    rule(then=then, when="[]")
    assert office.work(office.resolve(operation, "send_again")).state == "compensated"


def test_a_rule_that_names_approvers_later_stops_what_its_requester_approved(office, billing, receiver):
    office.offer(step())
    tool = tool_registry.find("pay")
    tool.plan = lambda call: replace(Pay.plan(tool, call), group="")
    Rule.objects.create(name="Ask")
    operation = office.approve(office.propose(), office.clerk)
    rule(when="[]")
    assert (office.work(operation).reason, receiver.requests) == ("withheld", [])
    assert office.work(office.approve(office.resolve(operation, "send_again"))).state == "completed"


@pytest.mark.parametrize(("moved", "state"), [("", "compensated"), ("/elsewhere", "needs_human")])
def test_what_a_new_rules_approver_rejects_can_be_compensated_unless_it_has_moved(
    office, billing, receiver, moved, state
):
    office.offer(step(undo="resend"), step("book", undo="resend"))
    receiver.script("/book", drop(apply=False))
    operation = office.work(office.propose())
    rule(when="[]")
    office.destination(receiver.url + moved)
    for _ in range(2):
        office.reject(office.resolve(operation, "send_again"))
    assert office.work_for(office.resolve(operation, "compensate"), minutes=5, rounds=1).state == state
