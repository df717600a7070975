import random
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from msgspec.structs import replace

from approvals import delegations, seats
from approvals.models import Approval, Decision, Delegation, Manager
from audit.entries import COMMAND_LINE
from audit.models import Entry
from opsconsole.configuration.config_file import apply
from opsconsole.operations import visibility
from opsconsole.operations.gate import approver_coverage
from opsconsole.operations.models import Agent
from opsconsole.people import handover
from opsconsole.people.models import User
from opsconsole.store import cache
from opsconsole.tools import Conflict, Forbidden, Invalid, NotFound, Quorum, Refusal
from tests.office import GROUP, at_once, fresh, later, step

pytestmark = pytest.mark.usefixtures("billing")


def day(offset):
    return delegations.today() + timedelta(offset)


def delegate(manager, to, first=0, last=2):
    """Past the form, so that the rules are seen to hold whatever is stored."""
    name = f"{manager}-{to}"
    return Delegation.objects.create(name=name, manager=manager, delegate=to, first_day=day(first), last_day=day(last))


def hand_over(manager, to, first=0, last=2):
    return handover.hand_over(manager, {"delegate": str(to), "first_day": day(first), "last_day": day(last)})


def told(user, kind="approval"):
    return list(user.notifications.filter(kind=kind).order_by("id").values_list("operation", flat=True))


def change(user, **fields):
    User.objects.filter(pk=user.pk).update(**fields)
    user.refresh_from_db()


def change_panel(**fields):
    Approval.objects.update(panel=replace(Approval.objects.get().panel, **fields))


@pytest.fixture
def deputy(office):
    """In no group, and standing in for the manager from today for three days."""
    delegate(office.manager, user := office.user("deputy"))
    office.offer(step(), risk="high")
    return user


@pytest.fixture
def second(office, deputy):
    office.offer(step(), risk="high", approvals=2)
    return office.user("second-manager", manages=[GROUP])


def test_a_delegate_is_told_and_decides_for_the_manager(office, deputy):
    operation = office.propose()
    assert told(deputy) == [operation.id]
    assert office.work(office.approve(operation, deputy)).state == "completed"
    assert Decision.objects.get().byline == "deputy for legal-manager"
    assert Entry.objects.get(action="approval.approved").facts["on_behalf_of"] == "legal-manager"
    assert told(deputy) == [operation.id]


def test_a_delegate_has_the_items_during_the_period_only(office):
    office.offer(step(), risk="medium")
    office.approve(office.propose())
    operation, deputy = office.propose(), office.user("deputy")
    delegate(office.manager, deputy, first=1, last=2)
    for days, expected in enumerate([[], [operation], [operation], []]):
        with later(days=days):
            office.work()
            assert list(visibility.visible_to(deputy)) == list(visibility.decidable_by(deputy)) == expected
            assert told(deputy) == ([operation.id] if days else [])
            if not expected:
                with pytest.raises(Forbidden):
                    office.approve(operation, deputy)


def test_nothing_is_passed_on(office, deputy):
    Manager.objects.create(user=deputy, group=Group.objects.create(name="Finance"))
    delegate(deputy, third := office.user("third"))
    with pytest.raises(Forbidden):
        office.approve(office.propose(), third)
    assert not visibility.visible_to(third).exists()


def test_a_manager_and_the_delegate_count_once_even_in_the_same_instant(office, deputy, second):
    operation = office.propose()
    outcomes = at_once(lambda: office.approve(operation), lambda: office.approve(operation, deputy))
    assert sorted(isinstance(each, Conflict) for each in outcomes) == [False, True]
    assert fresh(operation).state == "awaiting_approval"
    assert office.work(office.approve(operation, second)).state == "completed"


@pytest.mark.parametrize("who", ["deputy", "second"])
def test_one_person_fills_one_seat(office, deputy, second, who):
    user = deputy if who == "deputy" else second
    delegate(*((second, deputy) if who == "deputy" else (office.manager, second)))
    operation = office.approve(office.propose(), user)
    with pytest.raises(Conflict):
        office.approve(operation, user)
    assert fresh(operation).state == "awaiting_approval"


@pytest.mark.parametrize("sponsor", ["manager", "deputy"])
def test_separation_of_duties_holds_for_both(office, deputy, sponsor):
    Agent.objects.update(sponsor=office.manager if sponsor == "manager" else deputy)
    deputy.groups.add(office.group)
    with pytest.raises(Forbidden):
        office.approve(office.propose(), deputy)
    assert not visibility.decidable_by(deputy).exists()


def test_an_approval_outlasts_the_dates(office, deputy, second):
    operation = office.approve(office.propose(), deputy)
    with later(days=5):
        assert office.work(office.approve(operation, second)).state == "completed"


@pytest.mark.parametrize("who", ["manager", "deputy"])
def test_nothing_is_sent_once_either_has_gone(office, deputy, receiver, who):
    operation = office.approve(office.propose(), deputy)
    change(office.manager if who == "manager" else deputy, is_active=False)
    assert (office.work(operation).state, receiver.requests) == ("needs_human", [])


@pytest.mark.parametrize("who", ["manager", "deputy"])
def test_an_auditor_decides_nothing_whatever_names_them(office, deputy, who):
    change(auditor := office.manager if who == "manager" else deputy, roles=["auditor"])
    with pytest.raises(Forbidden):
        office.approve(office.propose(), auditor)
    assert not visibility.decidable_by(auditor).exists()


@pytest.mark.parametrize("seed", range(4))
def test_the_queue_holds_exactly_what_a_person_can_still_decide(office, deputy, second, seed):
    chance = random.Random(seed)
    managers = [office.manager, second, office.user("third-manager", manages=[GROUP])]
    people = [*managers, deputy, office.user("other")]
    delegate(second, chance.choice([deputy, office.manager])), delegate(managers[2], people[4])
    office.offer(step(), risk="high", approvals=3)
    operation = office.propose()
    for number, user in enumerate(chance.sample(people, 5)):
        if number == 2:
            change_panel(excluded=(chance.choice(people).pk,))
        cache.refresh()
        approval = Approval.objects.get()
        able = seats.standing(approval.panel).deciders if approval.state == "open" else {}
        assert {each.pk for each in people if visibility.decidable_by(each).exists()} == set(able)
        try:
            office.approve(operation, user)
        except Refusal:
            assert user.pk not in able
        else:
            assert user.pk in able


@pytest.mark.parametrize("how", ["from the start", "left", "deactivated", "excluded"])
def test_admins_hear_once_that_nobody_can_approve(office, deputy, how):
    admin = office.user("admin", roles=["admin"])
    office.offer(step(), risk="high", approvals=2 if how == "from the start" else 1, business_key=("invoice",))
    operation = office.propose(arguments={"invoice": "A-1"})
    assert len(told(admin, "no_approver")) == (how == "from the start")
    if how == "left":
        Manager.objects.all().delete()
    elif how == "deactivated":
        change(office.manager, is_active=False)
    elif how == "excluded":
        office.propose(arguments={"invoice": "A-1"}, token=office.add_agent("other", office.manager)[1])
    office.work(), office.work()
    assert told(admin, "no_approver") == [operation.id]
    successor = office.user("successor", manages=[GROUP])
    office.work(), office.work()
    assert (told(successor), told(admin, "no_approver")) == ([operation.id], [operation.id])


def test_open_approvals_are_looked_at_only_after_a_change_of_configuration(office, django_assert_num_queries):
    office.offer(step(), risk="high")
    office.propose()
    cache.refresh()
    assert approver_coverage.review_open() == 0
    with django_assert_num_queries(0):
        assert approver_coverage.review_open() == 0
    change_panel(quorums=(Quorum(GROUP, 2),))  # as if opened under the earlier configuration, and committed late
    with later(minutes=2):
        assert [approver_coverage.review_open(), approver_coverage.review_open()] == [1, 0]
    with later(days=1), django_assert_num_queries(0):
        assert approver_coverage.review_open() == 0
    office.user("successor", manages=[GROUP])
    cache.refresh()
    assert approver_coverage.review_open() == 1


def test_handing_over_and_ending_are_audited(office):
    assert not hand_over(office.manager, office.clerk).errors
    id = Delegation.objects.get().pk
    with pytest.raises(Forbidden):
        handover.end(id, office.clerk)
    with pytest.raises(NotFound):
        handover.end(id, office.operator)
    handover.end(id, office.user("admin", roles=["admin"]))
    handover.end(id, office.manager)
    created, ended = (each.facts for each in Entry.objects.filter(action__startswith="delegation.").order_by("id"))
    assert (created["before"], created["after"]["delegate"]) == (None, "legal-clerk")
    assert (ended["before"], ended["after"]) == (created["after"], created["after"] | {"is_active": False})


def test_what_cannot_be_handed_over(office):
    manager, second = office.manager, office.user("second-manager", manages=[GROUP])
    auditor = office.user("auditor", member_of=[GROUP], roles=["auditor"])
    assert not hand_over(manager, second, 5, 9).errors
    for who, to, first, last, problem in [
        (manager, manager, 0, 1, "from the list"),
        (manager, auditor, 0, 1, "from the list"),
        (manager, office.operator, 0, 1, "from the list"),
        (manager, office.clerk, -1, 1, "in the past"),
        (manager, office.clerk, 2, 1, "before the first"),
        (manager, office.clerk, 10, 376, "366 days"),
        (manager, office.clerk, 9, 12, "already handed over"),
        (second, office.clerk, 0, 5, "cannot be passed on"),
        (second, manager, 0, 5, "is away"),
    ]:
        assert problem in hand_over(who, to, first, last).errors.as_text()
    with pytest.raises(Forbidden):
        hand_over(office.clerk, second)
    assert Delegation.objects.count() == 1


def test_apply_declares_and_ends_a_delegation(office):
    def applied(**keys):
        keys = {"name": '"leave"', "manager": '"legal-manager"', "delegate": '"operator"'} | keys
        lines = [f"{key} = {value}" for key, value in ({"first_day": day(0), "last_day": day(3)} | keys).items()]
        return [edit.changed for edit in apply("\n".join(["[[delegations]]", *lines]).encode(), COMMAND_LINE)]

    office.user("auditor", roles=["auditor"])
    for keys, problem in [
        ({"first_day": 7}, "Give a date"),
        ({"delegate": '"auditor"'}, "auditor"),
        ({"delegate": '"legal-manager"'}, "somebody other"),
        ({"manager": '"legal-clerk"'}, "active manager"),
    ]:
        with pytest.raises(Invalid, match=problem):
            applied(**keys)
    assert (len(applied()), applied(), applied(is_active="false")) == (1, [], [["is_active"]])
