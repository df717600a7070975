import json

import pytest

from opsconsole.api.mcp import tools
from opsconsole.operations.models import Operation
from outbox import tracing
from tests.events.conftest import subscribe  # noqa: F401
from tests.monitoring.traces import IDS, TRACE
from tests.office import later, step
from tests.operations.ready import ready
from tests.receiver import answer

CALL = {"tool": "pay", "arguments": {"invoice": "A-1"}}


def single(client, token, trace):
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": "k", "traceparent": trace}
    return client.post("/api/v1/operations", CALL, content_type="application/json", headers=headers)


def mcp_meta(client, token, trace):
    body = {"params": {"arguments": CALL["arguments"], "_meta": {"traceparent": trace}}}
    return tools.call(tools.ToolCall(token, "pay", json.dumps(body).encode()))


def mcp_header(client, token, trace):
    return tools.call(tools.ToolCall(token, "pay", json.dumps({"params": CALL}).encode(), trace))


@pytest.mark.parametrize("propose", [single, mcp_meta, mcp_header])
@pytest.mark.parametrize(("sent", "expected"), [(TRACE, TRACE), (f"{TRACE}ç", None)])
def test_a_trace_reaches_each_call_days_later(client, office, billing, receiver, propose, sent, expected):
    ready(office.offer(step(), risk="medium"))
    propose(client, office.token, sent)
    receiver.script("/charge", answer(429))
    with later(days=3):
        office.approve(operation := Operation.objects.get())
        assert office.work_for(operation, rounds=2, minutes=1).state == "completed"
        office.approve(office.propose())
        office.work()
    assert [request.headers.get("traceparent") for request in receiver.requests] == [expected, expected, None]


def test_a_trace_reaches_webhooks(client, office, billing, receiver, subscribe):  # noqa: F811
    subscribe()
    office.offer(step(), risk="medium")
    single(client, office.token, TRACE)
    office.work()
    assert {request.headers["traceparent"] for request in receiver.requests} == {TRACE}


@pytest.mark.parametrize(
    "header",
    [
        *(None, 7, [TRACE], "", TRACE.upper(), TRACE[:-1], f"{TRACE}-more", f"{TRACE}\n", f"{TRACE},{TRACE}"),
        *(f"ff-{IDS}-01", f"00-{'0' * 32}-{IDS[33:]}-01", f"00-{IDS[:32]}-{'0' * 16}-01"),
    ],
)
def test_an_invalid_header_is_ignored(header):
    assert tracing.valid(header) == ""


def test_a_later_version_is_handed_on_as_the_one_we_know():
    assert tracing.valid(f"cc-{IDS}-09-more") == TRACE
