"""A repeat is known however it is written, and whoever rejects it."""

from typing import Annotated

import pydantic
import pytest

from opsconsole.operations import agents
from opsconsole.operations.gate import decisions
from opsconsole.operations.intake.propose import propose
from opsconsole.operations.models import Key, Operation
from opsconsole.operations.proposals import read_proposal
from opsconsole.tools import Conflict
from tests.office import GROUP, actions, at_once, fresh, later, step

pytestmark = pytest.mark.usefixtures("billing")

INVOICE = {"invoice": "A-1"}
SPELLINGS = [{"amount": "10.00"}, {"memo": None}, {"invoice": "A-1 "}, {"amount": "10.00", "memo": None}]
KEYS = pytest.mark.parametrize("business_key", [(), ("invoice",)])


class Tidied(pydantic.BaseModel):
    invoice: Annotated[str, pydantic.AfterValidator(str.strip)]
    amount: str = "10.00"
    memo: str | None = None


def offer(office, **options):
    tool = office.offer(step(), **options)
    tool.Arguments = Tidied
    return tool


def without_a_key(office, arguments, **body):
    proposal = read_proposal(None, {"tool": "pay", "arguments": arguments, **body})
    return propose(agents.authenticate(office.token), proposal).operation


@KEYS
@pytest.mark.parametrize("first", [{}, {"invoice": " A-1", "memo": None}])
def test_a_rejection_answers_every_spelling(office, business_key, first):
    offer(office, risk="medium", business_key=business_key)
    rejected = office.reject(office.propose(arguments=INVOICE | first))
    assert {office.propose(arguments=INVOICE | each) for each in [{}, *SPELLINGS]} == {rejected}


def test_no_spelling_is_paid_again_without_a_person(office, receiver):
    offer(office)
    office.work(office.propose(arguments=INVOICE))
    assert {office.work(office.propose(arguments=INVOICE | each)).reason for each in SPELLINGS} == {
        "suspected_duplicate"
    }
    assert len(receiver.effects) == 1


def test_of_spellings_that_arrive_at_once_one_is_paid(office, receiver):
    offer(office)
    answers = at_once(*[lambda each=each: office.propose(arguments=INVOICE | each) for each in SPELLINGS])
    assert sorted(each.reason for each in answers) == ["", *["suspected_duplicate"] * 3]


def test_without_a_key_every_spelling_is_the_first_operation(office):
    offer(office)
    first = without_a_key(office, INVOICE)
    assert {without_a_key(office, INVOICE | each) for each in SPELLINGS * 2} == {first}
    assert without_a_key(office, INVOICE, on_behalf_of=office.clerk.username) == first


def test_a_repeat_is_known_as_proposed_after_a_default_has_changed(office):
    tool = offer(office)
    office.propose(arguments=INVOICE)
    tool.Arguments = pydantic.create_model("Dearer", __base__=Tidied, amount=(str, "11.00"))
    assert office.propose(arguments=INVOICE).reason == "suspected_duplicate"


def test_a_repeat_is_known_as_validated_when_the_plan_adds_the_day(office):
    tool = offer(office, risk="medium")
    plan = tool.plan

    def dated(call):
        call.arguments["memo"] = call.arguments["memo"] or str(call.proposed_on)
        return plan(call)

    tool.plan = dated
    rejected = office.reject(office.propose(arguments=INVOICE))
    with later(days=2):
        assert office.propose(arguments={"invoice": "A-1 "}) == rejected
        assert office.propose(arguments=rejected.plan.arguments) == rejected


@KEYS
def test_only_with_a_business_key_does_a_rejection_bind_another_requester(office, business_key):
    offer(office, risk="medium", business_key=business_key)
    office.agent.acts_for.add(office.user("colleague", member_of=[GROUP]))
    rejected = office.reject(office.propose(arguments=INVOICE))
    theirs = office.propose(arguments=INVOICE, on_behalf_of="colleague")
    assert (theirs == rejected) is bool(business_key)
    if not business_key:
        decisions.lift_rejection(office.reject(theirs).id, office.manager)
    assert office.propose(arguments=INVOICE) == rejected


def test_equal_duplicates_are_rejected_at_once_and_lifted_together(office):
    offer(office, risk="medium")
    equal = [office.propose(arguments=INVOICE) for _ in range(6)]
    verdicts = [decisions.DecisionRequest(each.id, office.manager, each.digest, False, "No") for each in equal[:2]]
    answers = [each.operation for each in decisions.batcher.share(verdicts)]
    answers += at_once(*[lambda x=x: office.reject(x) for x in equal[2:]])
    assert answers == equal and {fresh(each).state for each in equal} == {"rejected"}
    assert set(Key.objects.filter(kind="rejection").values_list("operation", flat=True)) == {x.id for x in equal}
    assert office.propose(arguments=INVOICE) in equal

    decisions.lift_rejection(equal[0].id, office.manager)
    assert all("rejection.lifted" in actions(each) for each in equal)
    assert office.propose(arguments=INVOICE).state == "awaiting_approval"


def test_a_lookalike_goes_to_a_person_for_as_long_as_the_first_stands(office, receiver):
    offer(office, business_key=("invoice",)).lookalike_key = ("invoice",)
    first = office.work(office.propose(arguments={"invoice": "Ç-1"}))
    with later(days=500):
        alike = office.propose(arguments={"invoice": "c 1"})
        assert (alike.reason, alike.detail) == ("suspected_duplicate", str(first.id))
        assert office.work(office.approve(alike)).state == "completed"
        assert office.propose(arguments={"invoice": "C-2"}).state == "processing"


def test_a_tool_may_leave_two_calls_under_one_business_key_to_a_person(office, receiver):
    tool = offer(office, business_key=("invoice",))
    tool.is_same = lambda plan, earlier: plan.arguments["memo"] == earlier.arguments["memo"]
    first = office.work(office.propose(arguments=INVOICE))
    second = office.propose(arguments=INVOICE | {"memo": "second half"})
    assert (second.reason, second.detail) == ("suspected_duplicate", str(first.id))
    office.work(office.approve(second))
    assert len({each.key for each in receiver.effects}) == 2
    assert office.propose(arguments=INVOICE) == first
    with pytest.raises(Conflict, match=str(first.id)):
        office.propose(arguments=INVOICE | {"amount": "11.00"})
    assert Operation.objects.count() == 2
