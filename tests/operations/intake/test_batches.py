import json
from functools import partial

import pytest

from approvals.models import Decision
from audit.models import Entry
from opsconsole.api import rest
from opsconsole.operations import idempotency
from opsconsole.operations.gate import decisions
from opsconsole.operations.models import Agent, Operation
from opsconsole.store.change import Change
from tests.office import actions, at_once, fresh, step
from tests.operations.ready import ready


@pytest.fixture
def post(office, billing):
    ready(office.offer(step(), business_key=("invoice",)))

    def post(key, invoice, token=office.token, **arguments):
        headers = {b"authorization": f"Bearer {token}".encode(), b"idempotency-key": key.encode()}
        return headers, json.dumps({"tool": "pay", "arguments": {"invoice": invoice, **arguments}}).encode()

    return post


def accepted(*posts):
    return [answer is not None for answer in rest.propose_new(list(posts))]


def test_new_proposals_share_a_commit_and_each_takes_effect_once(office, post, receiver):
    assert accepted(post("a", "A"), post("b", "B")) == [True, True]
    office.work()
    assert [each.state for each in Operation.objects.all()] == ["completed"] * 2
    alone = office.work(office.propose())
    assert [actions(each) for each in Operation.objects.all()] == [actions(alone)] * 3


def test_repeats_and_refusals_are_left_to_be_proposed_alone_and_store_nothing(office, post):
    office.propose(arguments={"invoice": "Old"}, key="old")
    before = Entry.objects.filter(operation=None).count()
    others = [post("a", "B"), post("c", "A"), post("old", "C"), post("d", "Old"), post("e", "D", token="wrong")]
    others += [post("f", "E", colour="red"), post("", "F")]
    assert accepted(post("a", "A"), *others) == [True] + [False] * len(others)
    assert (Operation.objects.count(), Entry.objects.filter(operation=None).count()) == (2, before)


def test_what_was_rejected_is_not_taken_for_new(office, post):
    office.offer(step(), risk="medium", repeatable=True)
    office.reject(office.propose(arguments={"invoice": "A"}))
    assert accepted(post("a", "A")) == [False]


def test_a_tool_that_locks_is_proposed_alone(office, post):
    office.offer(step()).transactional = True
    assert accepted(post("a", "A")) == [False]


def test_a_batch_keeps_to_the_agents_rate(office, post):
    Agent.objects.update(rate_per_minute=2)
    assert accepted(*(post(name, name) for name in "abc")) == [True, True, False]


def test_a_batch_that_loses_a_race_stores_nothing(office, post, monkeypatch):
    office.propose(arguments={"invoice": "A"})
    monkeypatch.setattr(
        idempotency, "used", lambda digests: set()
    )  # as if the other had committed just after the look-up
    assert accepted(post("b", "B"), post("a", "A")) == [False, False]
    assert Operation.objects.count() == 1


def test_decisions_share_a_commit_unless_one_is_refused(office, billing):
    office.offer(step(), risk="medium")
    operations = [office.propose() for _ in range(6)]
    verdicts = [decisions.DecisionRequest(each.id, office.manager, each.digest, True, "") for each in operations]
    stale = decisions.DecisionRequest(operations[5].id, office.manager, "another digest", True, "")
    assert decisions.decide_together([*verdicts[:5], stale]) == [None] * 6
    assert {fresh(each).state for each in operations} == {"awaiting_approval"}
    assert all(decisions.decide_together(verdicts))
    assert {fresh(each).state for each in operations} == {"processing"}


def test_a_batch_of_decisions_does_not_wait_for_an_operation_that_is_locked(office, billing):
    office.offer(step(), risk="medium")
    held, free = office.propose(), office.propose()
    verdicts = [decisions.DecisionRequest(each.id, office.manager, each.digest, True, "") for each in (held, free)]
    with Change() as change:
        change.lock(Operation, held.id)
        [decided] = at_once(partial(decisions.decide_together, verdicts))
    assert decided == [None, free]


def test_one_person_twice_in_a_batch_is_not_a_quorum(office, billing):
    office.offer(step(), risk="medium", approvals=2)
    operation = office.propose()
    verdict = decisions.DecisionRequest(operation.id, office.manager, operation.digest, True, "")
    first, second = decisions.decide_together([verdict, verdict])
    assert (first.state, second, Decision.objects.count()) == ("awaiting_approval", None, 1)
