from datetime import timedelta

import pytest
from django.utils import timezone

from opsconsole.operations import pauses
from opsconsole.operations.agent_view import for_agent
from opsconsole.operations.control import takeover
from opsconsole.tools import Conflict, Forbidden, Invalid
from tests.office import actions, fresh, later, step
from tests.receiver import answer, drop

pytestmark = pytest.mark.usefixtures("billing")


def stuck(office, receiver, *steps, applied=False, **options):
    """An operation whose step "charge" has lost its answer."""
    office.offer(*(steps or [step()]), **options)
    receiver.script("/charge", drop(apply=applied))
    operation = office.propose()
    operation = office.work(office.approve(operation) if operation.approval_id else operation)
    assert operation.state == "needs_human"
    return operation


def test_it_happened_goes_on_to_the_next_step(office, receiver):
    operation = stuck(office, receiver, step(), step("book"), applied=True)
    operation = office.work(office.resolve(operation, "happened", reply='{"id": "ch_1"}'))
    assert (operation.state, operation.result["charge"]) == ("completed", {"id": "ch_1"})
    assert [effect.path for effect in receiver.effects] == ["/charge", "/book"]
    assert "takeover.happened" in actions(operation) and not takeover.queue()


def test_it_did_not_happen_sends_it_again_under_the_same_key(office, receiver):
    assert office.work(office.resolve(stuck(office, receiver), "send_again")).state == "completed"
    assert (len({request.key for request in receiver.requests}), len(receiver.effects)) == (1, 1)


def test_sending_high_risk_again_needs_an_approver(office, receiver):
    operation = office.work(office.resolve(stuck(office, receiver, risk="high"), "send_again"))
    assert (operation.reason, len(receiver.requests)) == ("resend_needs_approval", 1)
    with pytest.raises(Forbidden):
        office.approve(operation, office.operator)
    assert office.work(office.reject(operation)).reason == "resend_not_approved"
    assert office.work(office.approve(office.resolve(operation, "send_again"))).state == "completed"
    assert len(receiver.effects) == 1


def test_sending_to_a_new_address_needs_approval_of_that_address(office, receiver):
    operation = stuck(office, receiver, risk="medium")
    office.destination(receiver.url + "/v2")
    asked = office.resolve(operation, "send_again")
    assert asked.reason == "resend_needs_approval" and asked.digest != operation.digest
    office.work(office.approve(asked))
    assert [effect.path for effect in receiver.effects] == ["/v2/charge"]


def test_compensate_also_undoes_what_may_have_been_applied(office, receiver):
    operation = stuck(office, receiver, step("hold", undo="resend"), step(undo="resend"), applied=True)
    assert office.work_for(office.resolve(operation, "compensate"), minutes=3, rounds=2).state == "compensated"
    assert [effect.path for effect in receiver.effects] == ["/hold", "/charge", "/undo-charge", "/undo-hold"]


def test_an_undo_does_not_overtake_a_call_that_may_still_be_running(office, receiver):
    operation = office.resolve(stuck(office, receiver, step(undo="human")), "compensate")
    assert (office.work_for(operation, seconds=60, rounds=1).state, len(receiver.requests)) == ("compensating", 1)
    with later(seconds=121):
        assert office.work(operation).state == "compensated"


def test_a_compensation_that_cannot_be_whole_is_not_called_compensated(office, receiver):
    operation = stuck(office, receiver, step("hold", undo="resend"), step(), applied=True)
    operation = office.work(office.resolve(operation, "compensate"))
    assert (operation.state, operation.detail) == ("abandoned", "charge")


def test_what_is_abandoned_keeps_its_business_key(office, receiver):
    operation = office.resolve(stuck(office, receiver, business_key=("invoice",)), "abandon")
    assert operation.state == "abandoned"
    assert office.propose(arguments=operation.plan.arguments) == operation


def test_only_an_operator_with_a_reason_resolves(office, receiver):
    operation = stuck(office, receiver)
    with pytest.raises(Forbidden):
        office.resolve(operation, "happened", office.user("admin", roles=["admin"]))
    with pytest.raises(Invalid):
        takeover.resolve(
            operation.id, office.operator, takeover.Resolution.HAPPENED, " ", seen=takeover.situation(operation)
        )


def test_a_stale_page_cannot_answer_for_a_later_call(office, receiver):
    operation = stuck(office, receiver)
    seen = takeover.situation(operation)
    receiver.script("/charge", drop(apply=True))
    assert office.work(office.resolve(operation, "send_again")).state == "needs_human"
    with pytest.raises(Conflict):
        takeover.resolve(operation.id, office.operator, takeover.Resolution.SEND_AGAIN, "Twice", seen=seen)


def test_what_has_waited_an_hour_shows_in_the_queue_and_operators_hear_once(office, receiver, mail):
    office.offer(step())
    receiver.script("/charge", answer(429, headers={"Retry-After": "9000"}))
    operation = office.work_for(office.propose(), minutes=59, rounds=2)
    assert not takeover.queue()
    with later(minutes=61):
        office.work_for(minutes=5, rounds=2)
        assert list(takeover.queue()) == [operation]
    assert [each.recipients for each in mail.messages] == [["operator@example.com"]]
    assert operation.title not in mail.messages[0].as_string()


def test_what_reaches_its_last_day_shows_in_the_queue(office):
    office.offer(step(), risk="medium", last_day=timezone.localdate() + timedelta(days=1))
    operation = office.propose()
    with later(days=1):
        assert list(takeover.queue()) == [operation]


def test_a_dead_letter_waits_for_an_operator_who_can_send_it_again(office, receiver, mail):
    mail.script("DATA", "554 no")
    stuck(office, receiver)
    office.work()
    [letter] = takeover.dead_letters()
    assert office.operator.notifications.filter(kind="dead_letter").count() == 1
    takeover.resolve_dead_letter(letter.id, office.operator, "The filter is mended", retry=True)
    office.work()
    assert (len(mail.messages), takeover.dead_letters().count()) == (1, 0)


PAUSES = [("everything", ""), ("agent", "contract-agent"), ("tool", "pay"), ("destination", "billing")]


@pytest.mark.parametrize(("scope", "name"), PAUSES)
def test_a_pause_holds_old_and_new_work_until_it_is_lifted(office, receiver, scope, name):
    office.destination(receiver.url, max_attempts=1)
    office.offer(step())
    before = office.propose()
    pauses.pause(office.operator, scope, name, "An incident")
    during = office.propose()
    office.work_for(minutes=20, rounds=3)
    for operation in map(fresh, (before, during)):
        assert operation.state == "waiting" and "paused" in for_agent(operation)["message"]
    assert not receiver.requests
    pauses.resume(office.operator, scope, name)
    office.work()
    assert [fresh(each).state for each in (before, during)] == ["completed"] * 2


def test_a_pause_holds_nothing_else_and_staff_cannot_pause(office):
    office.offer(step())
    pauses.pause(office.operator, "tool", "undo_operation", "An incident")
    assert office.work(office.propose()).state == "completed"
    with pytest.raises(Forbidden):
        pauses.pause(office.manager, "everything", "", "An incident")


def test_what_changed_during_a_pause_goes_back_to_the_gate(office, receiver):
    office.offer(step(), risk="medium")
    pauses.pause(office.operator, "everything", "", "An incident")
    operation = office.approve(office.propose())
    office.offer(step("other"), risk="medium")
    pauses.resume(office.operator, "everything", "")
    assert (office.work(operation).state, receiver.requests) == ("awaiting_approval", [])
    assert office.work(office.approve(fresh(operation))).state == "completed"


def test_what_became_another_thing_during_a_pause_expires_although_nobody_had_been_asked(office):
    office.offer(step(), business_key=("invoice",))
    pauses.pause(office.operator, "everything", "", "An incident")
    operation = office.propose()
    office.offer(step(), business_key=("invoice", "amount"))
    pauses.resume(office.operator, "everything", "")
    assert (office.work(operation).state, fresh(operation).reason) == ("expired", "outdated")


def ask_to_undo(office, **options):
    office.offer(step(undo="resend"))
    original = office.work(office.propose())
    return office.propose("undo_operation", {"operation": str(original.id), "reason": "Wrong invoice"}, **options)


@pytest.mark.parametrize(("scope", "name"), [("tool", "undo_operation"), ("agent", "undoer")])
def test_a_pause_holds_the_calls_of_an_undo_that_has_started(office, receiver, scope, name):
    undo = office.approve(ask_to_undo(office, token=office.add_agent("undoer")[1]))
    pauses.pause(office.operator, scope, name, "An incident")
    assert (office.work(undo.undoes).reason, len(receiver.effects)) == ("paused", 1)
    pauses.resume(office.operator, scope, name)
    assert office.work(undo).state == "completed"


def test_an_undo_that_has_waited_an_hour_to_start_shows_in_the_queue(office):
    undo = ask_to_undo(office)
    pauses.pause(office.operator, "everything", "", "An incident")
    office.approve(undo)
    with later(hours=1):
        assert list(takeover.queue()) == [undo]
