from datetime import timedelta

import msgspec
import pytest
from django.db import IntegrityError
from django.utils import timezone

from approvals.models import Decision, Manager
from opsconsole.operations import visibility
from opsconsole.operations.gate import decisions
from opsconsole.operations.models import Agent, Operation
from opsconsole.people.models import User
from opsconsole.tools import Conflict, Forbidden, Invalid, Refusal
from tests.office import GROUP, Pay, actions, at_once, fresh, later, step

pytestmark = pytest.mark.usefixtures("billing")


@pytest.mark.parametrize("risk", ["medium", "high"])
def test_nothing_happens_before_approval(office, receiver, risk):
    office.offer(step(), risk=risk)
    operation = office.work(office.propose())
    assert (operation.state, receiver.requests) == ("awaiting_approval", [])
    assert office.manager.notifications.get().operation == operation.id
    assert office.work(office.approve(operation)).state == "completed"


def test_members_admins_operators_and_other_groups_managers_cannot_approve(office):
    office.offer(step(), risk="medium")
    operation = office.propose()
    for user in (office.clerk, office.operator, office.user("a", roles=["admin"]), office.user("m", manages=["Other"])):
        with pytest.raises(Forbidden):
            office.approve(operation, user)
    assert fresh(operation).state == "awaiting_approval"
    assert actions(operation).count("decision.refused") == 4


@pytest.mark.parametrize("role", ["sponsor", "requester"])
def test_who_asked_may_approve_medium_risk_but_not_high(office, role):
    if role == "sponsor":
        Agent.objects.update(sponsor=office.manager)
    office.agent.acts_for.add(office.manager, office.clerk)
    requester = "legal-clerk" if role == "sponsor" else "legal-manager"
    office.offer(step(), risk="medium")
    assert office.approve(office.propose(on_behalf_of=requester)).state == "processing"
    office.offer(step(), risk="high")
    with pytest.raises(Forbidden, match="Somebody else"):
        office.approve(office.propose(on_behalf_of=requester))


def test_two_approvals_need_two_people_who_are_both_still_entitled(office):
    office.offer(step(), risk="high", approvals=2)
    second, third = office.user("second", manages=[GROUP]), office.user("third", manages=[GROUP])
    operation = office.approve(office.propose())
    with pytest.raises(Conflict):
        office.approve(operation)
    Manager.objects.filter(user=office.manager).delete()
    assert office.approve(operation, second).state == "awaiting_approval"
    assert office.approve(operation, third).state == "processing"


def test_admins_hear_at_once_if_nobody_can_approve(office):
    admin = office.user("admin", roles=["admin"])
    office.offer(step(), risk="high", approvals=2)
    office.propose()
    assert admin.notifications.get().kind == "no_approver"


def test_an_approval_cannot_be_used_twice_or_for_another_operation(office, receiver):
    office.offer(step(), risk="medium")
    first, second = office.propose(), office.propose()
    office.approve(first)
    for operation in (first, second):
        with pytest.raises(Conflict):
            decisions.decide(operation.id, office.manager, first.digest, approve=True)
    office.work()
    assert len(receiver.effects) == 1


def test_a_change_to_the_plan_refuses_the_approval_and_voids_earlier_ones(office, receiver):
    second = office.user("second", manages=[GROUP])
    office.offer(step(), risk="high", approvals=2)
    shown = office.approve(office.propose())
    office.offer(step("other"), risk="high", approvals=2)
    with pytest.raises(Conflict, match="has changed"):
        office.approve(shown, second)
    changed = fresh(shown)
    assert (changed.reason, changed.plan.steps[0].name) == ("changed", "other")
    assert office.approve(changed, second).state == "awaiting_approval"
    assert office.work(office.approve(changed)).state == "completed"


def test_the_digest_covers_the_destinations_address(office, receiver):
    office.offer(step(), risk="medium")
    operation = office.propose()
    office.destination(receiver.url + "/elsewhere")
    with pytest.raises(Conflict, match="has changed"):
        office.approve(operation)


def test_what_the_agent_may_no_longer_do_cannot_be_approved(office):
    office.offer(step(), risk="medium")
    operation = office.propose()
    Agent.objects.update(tools=[])
    with pytest.raises(Forbidden):
        office.approve(operation)
    assert office.reject(operation).state == "rejected"


def test_a_rejection_needs_a_reason(office):
    office.offer(step(), risk="medium")
    with pytest.raises(Invalid):
        office.reject(office.propose(), " ")


def test_of_approve_reject_and_expire_in_one_instant_one_wins(office, receiver):
    office.offer(step(), risk="medium")
    second = office.user("second", manages=[GROUP])
    for offset in (-2, 2) * 4:
        operation = office.propose()
        with later(days=14, seconds=offset):
            results = at_once(
                lambda: office.approve(operation),  # noqa: B023
                lambda: office.reject(operation, user=second),  # noqa: B023
                decisions.expire_overdue,
            )
        assert not [each for each in results if isinstance(each, Exception) and not isinstance(each, Refusal)]
        ends = {"operation.processing", "operation.rejected", "operation.expired"}
        assert len([action for action in actions(operation) if action in ends]) == 1
    with later(days=15):
        office.work()
    assert len(receiver.effects) == Decision.objects.filter(approves=True).count()


def test_a_proposal_expires_after_its_last_day_and_everybody_concerned_hears(office):
    office.offer(step(), risk="medium", last_day=timezone.localdate() + timedelta(days=2))
    operation = office.propose()
    with later(days=2):
        assert office.work(operation).state == "awaiting_approval"
    with later(days=3):
        assert office.work(operation).state == "expired"
    assert set(User.objects.filter(notifications__kind="expired")) == {office.clerk, office.manager}


def test_an_agent_acts_only_for_those_on_its_list_who_may_ask(office):
    office.offer(step())
    office.agent.acts_for.add(office.user("auditor", roles=["auditor"]))
    for name in ("legal-manager", "nobody", "auditor"):
        with pytest.raises(Forbidden):
            office.propose(on_behalf_of=name)


@pytest.mark.parametrize("forged", [{"state": "failed"}, {"state": "processing"}, {"risk": "high"}])
def test_the_database_refuses_an_impossible_operation(office, forged):
    office.offer(step())
    office.work(office.propose())
    with pytest.raises(IntegrityError):
        Operation.objects.update(**forged)


def test_a_subject_too_long_for_its_index_is_cut_there(office, monkeypatch):
    tool, subject = office.offer(), "".join(chr(0x20000 + number * 7919 % 40_000) for number in range(2000))
    plan = tool.plan
    monkeypatch.setattr(tool, "plan", lambda call: msgspec.structs.replace(plan(call), subject=subject))
    operation = office.propose()
    assert (operation.subject, operation.plan.subject) == (subject[:600], subject)


def test_without_a_group_those_who_are_operators_now_decide(office):
    tool = office.offer(step(), risk="medium")
    tool.plan = lambda call: msgspec.structs.replace(Pay.plan(tool, call), group="")
    approved, waiting = office.approve(office.propose(), office.operator), office.propose()
    office.operator.roles = []
    office.operator.save()
    successor = office.user("successor", roles=["operator"])
    with pytest.raises(Forbidden):
        office.approve(waiting, office.operator)
    assert [list(visibility.decidable_by(each)) for each in (office.operator, successor)] == [[], [waiting]]
    assert office.work(office.approve(waiting, successor)).state == "completed"
    assert fresh(approved).reason == "withheld"
