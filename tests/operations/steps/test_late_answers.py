"""A call's answer that comes after its lease, when other things have been done in the meantime."""

import pytest
from django.utils import timezone

from opsconsole.operations.agent_view import for_agent
from opsconsole.operations.control import cancellation
from opsconsole.operations.models import Key
from opsconsole.retention.prune import Walk, spent_keys
from outbox import messages, settlement
from outbox.outcomes import Outcome, Result
from tests.office import fresh, later, step
from tests.receiver import answer, drop

pytestmark = pytest.mark.usefixtures("billing")


def claim():
    [message] = messages.claim({"billing": 1}, timezone.now())
    return message


def succeeds(message):
    settlement.settle([settlement.EndedCall(message, Result(Outcome.APPLIED, "HTTP 200"))])


def paths(receiver):
    return [request.path for request in receiver.requests]


@pytest.mark.parametrize("recovery", ["human", "resend"])
@pytest.mark.parametrize("told_by", ["the call", "an operator"])
def test_a_cancellation_goes_ahead_once_the_call_is_known_to_have_happened(office, receiver, recovery, told_by):
    office.offer(step(recovery=recovery, undo="resend"), step("book"))
    operation, call = office.propose(), claim()
    cancellation.cancel(operation.id, office.clerk.actor)
    with later(minutes=1):
        assert office.work(operation).state == "needs_human"
        succeeds(call) if told_by == "the call" else office.resolve(operation, "happened")
        assert (office.work(operation).state, paths(receiver)) == ("compensated", ["/undo-charge"])


def test_an_operator_sees_a_cancellation_that_cannot_be_carried_out_and_may_go_on(office, receiver):
    office.offer(step(), step("book"))
    operation, _call = office.propose(), claim()
    cancellation.cancel(operation.id, office.clerk.actor)
    with later(minutes=1):
        assert "cancelled" in for_agent(office.work(operation))["message"]
        assert (office.work(office.resolve(operation, "happened")).state, paths(receiver)) == ("completed", ["/book"])


def test_a_late_success_stops_a_resend_that_is_being_retried(office, receiver):
    office.offer(step())
    operation, call = office.propose(), claim()
    receiver.script("/charge", answer(429, headers={"Retry-After": "600"}))
    with later(minutes=1):
        assert office.work(office.resolve(office.work(operation), "send_again")).state == "waiting"
        succeeds(call)
        operation = office.work_for(operation, hours=1, rounds=2)
    assert (operation.state, operation.alert, receiver.effects) == ("completed", "charge", [])


def test_a_late_success_after_a_second_unknown_call_settles_the_step_and_alerts(office, receiver):
    office.offer(step())
    operation, call = office.propose(), claim()
    receiver.script("/charge", drop(apply=True))
    with later(minutes=1):
        office.work(office.resolve(office.work(operation), "send_again"))
        succeeds(call)
    assert (fresh(operation).state, fresh(operation).alert) == ("completed", "charge")


def test_a_late_success_stops_a_resend_that_was_claimed_and_not_made(office, receiver):
    office.offer(step())
    operation, call = office.propose(), claim()
    with later(minutes=1):
        office.resolve(office.work(operation), "send_again")
        resend = claim()
        succeeds(call)
        settlement.settle([settlement.EndedCall(resend, Result(Outcome.HELD, ""))])
        assert (office.work(operation).state, receiver.requests) == ("needs_human", [])


@pytest.mark.parametrize("meanwhile", ["nothing", "pruning", "a new business key"])
@pytest.mark.parametrize("business_key", [(), ("invoice",)])
def test_a_repeat_of_what_failed_but_then_proved_applied_goes_to_a_person(office, receiver, business_key, meanwhile):
    office.offer(step(), business_key=business_key)
    operation, call = office.propose(arguments={"invoice": "A"}), claim()
    receiver.script("/charge", answer(422))
    with later(minutes=1):
        assert office.work(office.resolve(office.work(operation), "send_again")).state == "failed"
        succeeds(call)
    with later(days=40):
        if meanwhile == "pruning":
            Walk(Key, spent_keys, "operation").step(timezone.now())
        elif meanwhile == "a new business key":
            office.offer(step(), business_key=() if business_key else ("invoice",))
        repeat = office.work(office.propose(arguments={"invoice": "A"}))
    assert (repeat.reason, repeat.detail, receiver.effects) == ("suspected_duplicate", str(operation.id), [])
