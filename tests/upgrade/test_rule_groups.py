"""The first release asked only the tool's group, even where a rule named another. Its open work must ask both."""

import pytest
from django.apps import apps
from django.contrib.auth.models import Group
from django.db.migrations.loader import MigrationLoader

from opsconsole.operations import visibility
from opsconsole.operations.models import Rule
from opsconsole.operations.policy import quorums, rules
from opsconsole.tools import Quorum
from tests.office import step


def migrate():
    found = MigrationLoader(None).disk_migrations
    (migration,) = (each for (_, name), each in found.items() if name.endswith("_stages_and_currencies"))
    migration.operations[-1].code(apps, None)


@pytest.fixture
def finance(office, billing):
    user = office.user("finance", manages=["Finance"])
    Rule.objects.create(name="Finance approves", approver_group=Group.objects.get(name="Finance"))
    return user


@pytest.fixture
def as_released(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(quorums, "given", lambda plan, _: plan)
        patch.setattr(quorums, "of", lambda plan: (Quorum(plan.group, plan.approvals),))
        yield patch


@pytest.mark.parametrize("risk", ["low", "medium"])
def test_work_at_the_gate_keeps_its_digest_and_waits_for_the_rules_group(office, finance, as_released, risk):
    office.offer(step(), risk=risk)
    operation = office.propose()
    as_released.undo()
    assert not visibility.visible_to(finance).exists()
    migrate()
    office.work()
    assert [each.operation for each in finance.notifications.unread()] == [operation.id]
    assert list(visibility.visible_to(finance)) == [operation]
    assert office.work(office.approve(operation)).state == "awaiting_approval"
    done = office.work(office.approve(operation, finance))
    assert (done.state, done.digest) == ("completed", operation.digest)


def test_what_the_tools_group_alone_approved_is_not_sent(office, finance, as_released, receiver):
    office.offer(step(), risk="medium")
    operation = office.approve(office.propose())
    as_released.undo()
    migrate()
    assert (office.work(operation).detail, receiver.requests) == (rules.STRICTER, [])
    again = office.resolve(operation, "send_again")
    assert office.work(office.approve(office.approve(again), finance)).state == "completed"
