import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from approvals.models import Manager
from opsconsole.operations.agent_view import for_agent
from opsconsole.operations.control import takeover
from opsconsole.operations.models import Agent, Operation
from opsconsole.tools import Http, Mcp, Refusal
from outbox.models import Attempt, Destination, Message
from tests.office import actions, later, step
from tests.receiver import answer, drop, hang, raw

pytestmark = pytest.mark.usefixtures("billing")


def test_a_step_is_sent_once_with_the_approved_arguments(office, receiver):
    office.offer(step())
    operation = office.work(office.propose(arguments={"invoice": "A-1"}))
    assert (operation.state, operation.result) == ("completed", {"charge": {"id": 1}})
    assert [effect.json for effect in receiver.effects] == [{"invoice": "A-1", "amount": "10.00"}]
    assert actions(operation) == ["proposal.accepted", "operation.processing", "step.attempted", "operation.completed"]
    assert not Message.objects.exists()


def test_steps_go_in_order_and_can_use_earlier_results(office, receiver):
    body = {"charge": "{result.charge.id}", "note": "for {arguments.invoice}", "absent": "{arguments.memo}"}
    office.offer(step(), step("book", request=Http("/book/{arguments.invoice}", "PUT", body)))
    office.work(office.propose(arguments={"invoice": "../{key}?a=b#ç"}))
    assert receiver.effects[1].path == "/book/..%2F%7Bkey%7D%3Fa%3Db%23%C3%A7"
    assert receiver.effects[1].json == {"charge": 1, "note": "for ../{key}?a=b#ç"}
    assert receiver.effects[0].key != receiver.effects[1].key


@pytest.mark.parametrize("invoice", ["..", ".", ""])
def test_a_value_that_would_change_the_path_is_not_sent(office, receiver, invoice):
    office.offer(step("find"), step(request=Http("/invoices/{result.find.id}/pay")))
    receiver.script("/find", answer(200, body={"id": invoice}))
    operation = office.work(office.propose())
    assert operation.state == "needs_human" and "cannot stand in a path" in operation.detail
    assert [each.path for each in receiver.requests] == ["/find"]


@pytest.mark.parametrize("status", [400, 404, 422, 301, 307, 308])
def test_a_refusal_fails_an_operation_that_had_no_effect(office, receiver, status):
    office.offer(step())
    receiver.script("/charge", answer(status))
    operation = office.work_for(office.propose(), hours=1)
    assert operation.state == "failed"
    assert f"HTTP {status}" in for_agent(operation)["message"]
    assert len(receiver.requests) == 1


def test_a_call_that_was_not_applied_is_tried_again_under_the_same_key(office, receiver):
    office.offer(step())
    receiver.script("/charge", answer(429), answer(425))
    assert office.work_for(office.propose(), minutes=5).state == "completed"
    assert len({request.headers["Idempotency-Key"] for request in receiver.requests}) == 1
    assert (len(receiver.requests), len(receiver.effects)) == (3, 1)


def test_retry_after_is_honoured(office, receiver):
    office.offer(step())
    receiver.script("/charge", answer(429, headers={"Retry-After": "600"}))
    operation = office.work_for(office.propose(), seconds=590)
    assert (operation.state, len(receiver.requests)) == ("waiting", 1)
    with later(seconds=605):
        assert office.work(operation).state == "completed"


def test_an_operation_fails_once_it_is_out_of_attempts(office, receiver):
    office.destination(receiver.url, max_attempts=3)
    office.offer(step())
    receiver.script("/charge", *[answer(429)] * 5)
    operation = office.work_for(office.propose(), hours=1)
    assert (operation.state, operation.reason, len(receiver.requests)) == ("failed", "out_of_attempts", 3)


def test_refused_credentials_never_fail_an_operation(office, receiver):
    office.destination(receiver.url, max_attempts=2)
    office.offer(step())
    receiver.script("/charge", *[answer(401)] * 5)
    assert office.work_for(office.propose(), hours=1).state == "completed"


@pytest.mark.parametrize(
    "fault", [drop(apply=True), *(answer(status, apply=True) for status in (303, 408, 409, 500, 503))]
)
def test_by_default_an_unknown_outcome_is_never_sent_again(office, receiver, fault):
    office.offer(step())
    receiver.script("/charge", fault)
    operation = office.work_for(office.propose(), days=3)
    assert (operation.state, operation.reason) == ("needs_human", "unknown")
    assert len(receiver.requests) == 1
    assert list(takeover.queue()) == [operation]
    assert office.operator.notifications.get().kind == "takeover"


def test_a_timeout_is_unknown_and_leaves_evidence(office, receiver):
    office.destination(receiver.url, timeout_seconds=0.2)
    office.offer(step())
    receiver.script("/charge", hang(answered := threading.Event(), apply=True))
    operation = office.work(office.propose())
    answered.set()
    attempt = Attempt.objects.get(subject=operation.id)
    assert (operation.state, attempt.outcome, attempt.request) == (
        "needs_human",
        "unknown",
        f"POST {receiver.url}/charge",
    )


@pytest.mark.parametrize("reply", [b'{"a": "\\u0000"}', b"\xff\x00", b"[" * 5000, b'{"a": 1e999}'])
def test_a_reply_of_any_bytes_settles_the_step(office, receiver, reply):
    office.offer(step())
    receiver.script("/charge", raw(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply)))
    assert office.work(office.propose()).state == "completed"


CHANGES = {
    "the approver is no longer a manager": lambda office: Manager.objects.all().delete(),
    "the agent lost the tool": lambda office: Agent.objects.update(tools=[]),
    "the agent was switched off": lambda office: Agent.objects.update(is_active=False),
    "the requester left": lambda office: type(office.clerk).objects.filter(pk=office.clerk.pk).update(is_active=False),
    "the address changed": lambda office: office.destination(f"{Destination.objects.get().url}/other"),
    "the stored plan was altered": lambda office: Operation.objects.update(
        shown=Operation.objects.get().shown.replace("10.00", "99.00")
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_approval_goes_back_to_a_person(office, receiver, change):
    office.offer(step(), risk="high")
    operation = office.approve(office.propose())
    CHANGES[change](office)
    operation = office.work(operation)
    assert (operation.state, operation.reason) == ("needs_human", "withheld")
    assert not receiver.requests


def test_an_operation_keeps_the_version_of_the_tool_that_was_approved(office, receiver):
    office.offer(step(), risk="medium")
    operation = office.approve(office.propose())
    office.offer(step("other"), risk="medium", version="2")
    assert office.work(operation).state == "completed"
    assert [effect.path for effect in receiver.effects] == ["/charge"]


def test_after_the_last_day_nothing_is_sent_without_a_person(office, receiver):
    office.offer(step(), last_day=timezone.localdate() + timedelta(days=2))
    operation = office.propose()
    with later(days=3):
        assert office.work(operation).reason == "last_day_passed"
        assert not receiver.requests
        assert office.work(office.resolve(operation, "send_again")).state == "completed"


@pytest.mark.parametrize("business_key", [(), ("invoice",)])
def test_an_intention_has_the_same_step_key_in_a_database_that_has_forgotten_it(office, receiver, business_key):
    office.offer(step(), business_key=business_key)
    office.work(office.propose(arguments={"invoice": "A-1"}, key="first"))
    with connection.cursor() as cursor:
        tables = "operations_key", "operations_operation", "audit_entry", "outbox_attempt"
        deletions = "; ".join(f"DELETE FROM {table}" for table in tables)
        cursor.execute(f"SET session_replication_role = replica; {deletions}; RESET session_replication_role")
    office.work(office.propose(arguments={"invoice": "A-1"}, key="second" if business_key else "first"))
    first, again = receiver.requests
    assert first.key == again.key


def test_a_step_waits_for_a_missing_credential_and_spends_nothing(office, receiver, monkeypatch):
    office.destination(receiver.url, credential_env="BILLING_TEST_TOKEN", max_attempts=1)
    office.offer(step())
    operation = office.work_for(office.propose(), minutes=30, rounds=2)
    assert (operation.state, operation.reason, receiver.requests) == ("waiting", "not_configured", [])
    monkeypatch.setenv("BILLING_TEST_TOKEN", "Bearer new")
    assert office.work(operation).state == "completed"


def test_a_tool_whose_destination_is_not_declared_is_refused_by_name(office):
    office.offer(step(destination="ledger"))
    with pytest.raises(Refusal, match="destination ledger"):
        office.propose()


@pytest.mark.parametrize("change", [*CHANGES, "last day"])
def test_an_order_to_send_does_not_cover_what_changes_afterwards(office, receiver, change):
    office.offer(step(), risk="medium", last_day=timezone.localdate() + timedelta(days=2))
    receiver.script("/charge", drop(apply=False))
    operation = office.resolve(office.work(office.approve(office.propose())), "send_again")
    if change in CHANGES:
        CHANGES[change](office)
    with later(days=0 if change in CHANGES else 3):
        assert (office.work(operation).state, receiver.effects) == ("needs_human", [])


def test_credentials_that_an_mcp_server_refuses_at_its_handshake_spend_no_attempt(office, receiver):
    office.destination(receiver.url, max_attempts=1)
    office.offer(step(request=Mcp("/mcp", tool="charge", fingerprint="any")))
    receiver.script("/mcp", *[answer(401, headers={"Retry-After": "600"})] * 2)
    assert office.work_for(office.propose(), minutes=11, rounds=1).state == "waiting"
