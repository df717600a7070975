"""Several groups approve one operation."""

import itertools
import random
from contextlib import suppress
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group

from approvals import delegations, seats
from approvals.models import Approval, Delegation, Manager
from audit.entries import COMMAND_LINE
from opsconsole.operations import visibility
from opsconsole.operations.control import restore_mode
from opsconsole.operations.gate import edits
from opsconsole.operations.models import Rule
from opsconsole.operations.policy import quorums
from opsconsole.people.models.notification import Announcement, Channel
from opsconsole.store import cache
from opsconsole.tools import Conflict, Forbidden, Invalid, Quorum, Refusal
from tests.backup.copy import Backup
from tests.finance import applied
from tests.office import GROUP, at_once, fresh, later, step
from tests.receiver import drop

pytestmark = pytest.mark.usefixtures("billing")


def rule(group, name=None, over="10000", **keys):
    Group.objects.get_or_create(name=group or GROUP)
    lines = [f"{key} = {value!r}" for key, value in ({"approver_group": group} if group else {}).items()]
    lines += [f"{key} = {value!r}" for key, value in keys.items()]
    applied(
        f"""[[rules]]\nname = "{name or group}"\ntools = ["pay"]
        conditions = [{{ argument = "amount", over = "{over}" }}]\n"""
        + "\n".join(lines)
    )


def stand_in(manager, delegate):
    days = {"first_day": delegations.today(), "last_day": delegations.today() + timedelta(2)}
    Delegation.objects.create(name=f"{manager}-{delegate}", manager=manager, delegate=delegate, **days)


def asked(user):
    """Whether something is in the user's queue, and how many requests they have not read."""
    return visibility.decidable_by(user).exists(), user.notifications.unread().filter(kind="approval").count()


def edit(operation, user, amount):
    change = edits.Edit(operation.id, user, operation.digest, {"invoice": "A", "amount": amount})
    return edits.edit_and_approve(change, edits.preview(change).preview_digest)


@pytest.fixture
def pay(office):
    office.offer(step(undo="resend"), risk="medium")
    return lambda amount="50000": office.propose(arguments={"invoice": "A", "amount": amount})


@pytest.fixture
def finance(office):
    return office.user("finance", manages=["Finance"])


@pytest.fixture
def staged(pay, finance):
    rule("Finance", stage=2)
    return pay()


@pytest.mark.parametrize("order", [1, -1])
def test_a_rules_group_approves_as_well_as_the_tools(office, pay, finance, receiver, order):
    rule("Finance")
    operation = pay()
    first, second = [office.manager, finance][::order]
    assert (office.work(office.approve(operation, first)).state, receiver.requests) == ("awaiting_approval", [])
    assert office.work(office.approve(operation, second)).state == "completed"
    assert len(receiver.effects) == 1


@pytest.mark.parametrize(
    ("risk", "rules", "expected"),
    [
        ("medium", [("Finance", 2, 1)], [("Finance", 2, 1), (GROUP, 1, 1)]),
        ("low", [("Finance", 1, 2)], [("Finance", 1, 2)]),
        ("low", [("", 2, 1)], [(GROUP, 2, 1)]),
        ("low", [("", 2, 1), ("Finance", 1, 2)], [(GROUP, 2, 1), ("Finance", 1, 2)]),
        ("low", [(GROUP, 1, 3), ("Finance", 1, 2)], [("Finance", 1, 2), (GROUP, 1, 3)]),
        ("medium", [(GROUP, 2, 3)], [(GROUP, 2, 1)]),
        ("medium", [("Finance", 3, 4), ("Finance", 1, 2)], [(GROUP, 1, 1), ("Finance", 3, 2)]),
    ],
)
def test_who_is_asked(office, pay, risk, rules, expected):
    office.offer(step(), risk=risk)
    for number, (group, approvals, stage) in enumerate(rules):
        named = Group.objects.get_or_create(name=group)[0] if group else None
        Rule.objects.create(name=f"Rule {number}", approver_group=named, approvals=approvals, stage=stage)
    operation = pay()
    assert Approval.objects.get().panel.quorums == tuple(Quorum(*each) for each in expected)
    for number, (group, approvals, _) in enumerate(expected):
        for user in [office.user(f"user-{number}-{each}", manages=[group]) for each in range(approvals)]:
            office.approve(operation, user)
    assert office.work(operation).state == "completed"


def test_a_later_stage_needs_a_group(pay):
    with pytest.raises(Invalid, match="needs an approver group"):
        rule("", "Late", stage=2)


def test_each_stage_is_asked_and_reminded_in_its_turn(office, pay, finance):
    colleague, deputy = office.user("colleague", manages=[GROUP]), office.user("deputy")
    stand_in(finance, deputy)
    Channel.objects.create(name="finance", group=Group.objects.get(name="Finance"), destination_id="billing")
    rule("Finance", stage=2)
    operation, people = pay(), [office.manager, colleague, finance, deputy]
    assert list(map(asked, people)) == [(True, 1), (True, 1), (False, 0), (False, 0)]
    for decide in (office.approve, office.reject):
        with pytest.raises(Forbidden, match="later stage"):
            decide(operation, user=finance)
    assert not Announcement.objects.exists()

    office.approve(operation)
    assert list(map(asked, people)) == [(False, 0), (False, 0), (True, 1), (True, 1)]
    assert Announcement.objects.filter(channel="finance").delete()[0] == 1
    with pytest.raises(Conflict, match="no decision from you"):
        office.approve(operation, colleague)
    Channel.objects.update(is_active=False)
    with later(hours=49):
        office.work()
    assert [each.notifications.filter(kind="reminder").count() for each in people[:3]] == [0, 0, 1]
    assert office.work(office.approve(operation, deputy)).state == "completed"


def test_a_rules_managers_and_their_delegates_see_only_what_they_approve(office, staged, pay, finance):
    pay("5")
    stand_in(finance, deputy := office.user("deputy"))
    clerk = office.user("finance-clerk", member_of=["Finance"])
    assert [list(visibility.visible_to(each)) for each in (finance, deputy, clerk)] == [[staged], [staged], []]


def test_a_rejection_at_the_last_stage_ends_it(office, staged, finance, receiver):
    office.approve(staged)
    assert (office.work(office.reject(staged, user=finance)).state, receiver.requests) == ("rejected", [])


def test_an_edit_at_a_later_stage_starts_again(office, staged, finance, receiver):
    with pytest.raises(Forbidden, match="later stage"):
        edit(staged, finance, "40000")
    office.approve(staged)
    with pytest.raises(Forbidden, match="no longer be yours"):
        edit(staged, finance, "5")
    edited = edit(staged, finance, "40000")
    assert [asked(office.manager), asked(finance)] == [(True, 1), (False, 0)]
    assert office.approve(edited).state == "awaiting_approval"
    assert office.work(office.approve(edited, finance)).state == "completed"
    assert [each.json["amount"] for each in receiver.effects] == ["40000"]


def test_an_edit_that_crosses_a_limit_brings_in_the_rules_group(office, pay, finance):
    office.offer(step(), risk="high")
    rule("Finance", stage=2)
    edited = edit(pay("5"), office.manager, "50000")
    assert (edited.state, asked(finance)) == ("awaiting_approval", (True, 1))
    assert office.work(office.approve(edited, finance)).state == "completed"


def test_one_person_cannot_approve_for_two_groups(office, pay, receiver):
    Manager.objects.create(user=office.manager, group=Group.objects.create(name="Finance"))
    admin = office.user("admin", roles=["admin"])
    rule("Finance")
    operation = office.approve(pay())
    with pytest.raises(Conflict):
        office.approve(operation)
    assert (office.work(operation).state, receiver.requests) == ("awaiting_approval", [])
    assert admin.notifications.filter(kind="no_approver").count() == 1


@pytest.mark.parametrize("other", [GROUP, "Finance"])
def test_a_manager_of_two_groups_counts_for_the_one_that_is_left(office, pay, other):
    both, second = office.user("both", manages=[GROUP, "Finance"]), office.user("second", manages=[other])
    office.user("finance", manages=["Finance"])
    rule("Finance")
    assert office.work(office.approve(office.approve(pay(), both), second)).state == "completed"


def test_somebody_whom_a_later_stage_needs_waits_for_it(office, pay):
    both = office.user("both", manages=[GROUP, "Finance"])
    rule("Finance", stage=2)
    operation = pay()
    assert asked(both) == (False, 0)
    with pytest.raises(Forbidden, match="later stage"):
        office.approve(operation, both)
    office.approve(operation)
    assert asked(both) == (True, 1)
    assert office.work(office.approve(operation, both)).state == "completed"


def test_the_first_stage_is_asked_again_if_its_approver_turns_out_to_be_needed_later(office, staged, finance):
    both = office.user("both", manages=[GROUP, "Finance"])
    office.approve(staged, both)
    finance.manages.all().delete()
    office.work()
    assert asked(office.manager) == (True, 1)
    assert office.work(office.approve(office.approve(staged), both)).state == "completed"


def test_admins_hear_at_once_that_a_later_stage_has_nobody(office, pay):
    admin = office.user("admin", roles=["admin"])
    rule("Finance", stage=2)
    pay()
    assert admin.notifications.filter(kind="no_approver").count() == 1


def test_two_groups_in_the_same_instant_send_once(office, pay, finance, receiver):
    rule("Finance")
    operation = pay()
    at_once(lambda: office.approve(operation), lambda: office.approve(operation, finance))
    assert (office.work(operation).state, len(receiver.requests)) == ("completed", 1)


@pytest.mark.parametrize("change", ["approver left", "new group", "larger quorum"])
def test_nothing_is_sent_until_every_group_has_approved_as_things_stand(office, staged, finance, receiver, change):
    office.approve(office.approve(staged), finance)
    newcomer = office.user("newcomer", manages=["Treasury" if change == "new group" else "Finance"])
    if change == "approver left":
        finance.manages.all().delete()
    elif change == "new group":
        rule("Treasury", stage=3)
    else:
        Rule.objects.update(approvals=2)
    assert (office.work(staged).reason, receiver.requests) == ("withheld", [])
    again = office.resolve(staged, "send_again")
    for user in [office.manager] if change == "approver left" else [office.manager, finance]:
        assert office.work(office.approve(again, user)).reason == "resend_needs_approval"
    assert office.work(office.approve(again, newcomer)).state == "completed"


def test_sending_high_risk_again_takes_one_person_of_each_group(office, pay, finance, receiver):
    second = office.user("second", manages=["Finance"])
    rule("Finance", stage=2, approvals=2, then="high")
    receiver.script("/charge", drop(apply=False))
    operation = pay()
    for user in (office.manager, finance, second):
        office.approve(operation, user)
    again = office.resolve(office.work(operation), "send_again")
    assert office.work(office.approve(again)).state == "needs_human"
    assert (office.work(office.approve(again, second)).state, len(receiver.effects)) == ("completed", 1)


@pytest.mark.parametrize("rule_comes", ["before the backup", "after it"])
def test_a_restore_skips_no_stage_and_pays_nothing_again(office, pay, finance, receiver, rule_comes):
    if rule_comes == "before the backup":
        rule("Finance", stage=2)
    operation, backup = pay(), Backup()
    rule("Finance", stage=2)

    def approve_in_turn():
        with suppress(Conflict):  # a new rule makes the page be shown again
            office.approve(fresh(operation))
        if not asked(finance)[0]:
            office.approve(fresh(operation))
        assert office.work(operation).state == "awaiting_approval"
        return office.work(office.approve(fresh(operation), finance)).state

    assert approve_in_turn() == "completed"
    backup.restore()
    restore_mode.end(COMMAND_LINE, "Checked")
    assert (approve_in_turn(), len(receiver.requests)) == ("needs_human", 1)


def test_an_undo_asks_the_same_groups(office, staged, finance):
    office.work(office.approve(office.approve(staged), finance))
    undo = office.propose("undo_operation", {"operation": str(staged.id), "reason": "Paid in error"})
    assert quorums.of(undo.plan) == quorums.of(staged.plan)
    assert office.work(office.approve(undo)).state == "awaiting_approval"
    office.work(office.approve(undo, finance))
    assert fresh(staged).state == "compensated"


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_order_what_can_be_approved_is_and_nothing_else(office, pay, seed):
    """Against a search of every way to seat the managers."""
    chance, groups = random.Random(seed), [GROUP, "Finance", "Treasury"]
    office.manager.manages.all().delete()
    managed = [chance.sample(groups, chance.choice([1, 2, 2, 3])) for _ in range(5)]
    people = [office.user(f"user-{number}", manages=each) for number, each in enumerate(managed)]
    for _ in range(2):
        manager, delegate = chance.sample(people, 2)
        if not Delegation.objects.filter(manager=manager).exists():
            stand_in(manager, delegate)
    wanted = [GROUP]
    for group in groups[1:]:
        rule(group, approvals=(approvals := chance.choice([1, 1, 2])), stage=chance.randint(1, 3))
        wanted += [group] * approvals
    possible = any(all(map(list.__contains__, order, wanted)) for order in itertools.permutations(managed))
    operation = pay()
    assert Approval.objects.get().stranded != possible

    while able := [each for each in people if visibility.decidable_by(each).exists()]:
        for user in set(people) - set(able):
            with pytest.raises(Refusal):
                office.approve(operation, user)
        office.approve(operation, chance.choice(able))
    assert office.work(operation).state == ("completed" if possible else "awaiting_approval")
    cache.refresh()
    votes = Approval.objects.get().panel.votes
    assert [each.stage for each in votes] == sorted(each.stage for each in votes)
    assert len({each.user for each in votes}) == len({each.manager for each in votes}) == len(votes)
    assert not possible or len(seats.standing(Approval.objects.get().panel).counted) == len(wanted)
