from uuid import uuid4

import pytest
import requests

from opsconsole.launcher.locks import wait_until
from tests.monitoring.conftest import TOKEN, Scrape
from tests.monitoring.traces import TRACE

SET_UP = """
users = [{{username = "clerk", email = "clerk@example.com"}}]
agents = [{{name = "agent", sponsor = "clerk", tools = ["ping"]}}]
destinations = [{{name = "billing", url = "{url}", allow_private = true}}]
[[tools]]
name = "ping"
description = "Ping."
risk = "low"
schema = {{type = "object", properties.n = {{}}}}
steps = [{{name = "ping", destination = "billing", path = "/ping", recovery = "resend"}}]
"""


@pytest.mark.slow
def test_counts_add_up_across_processes_and_a_restart(start_stack, receiver, promtool, tmp_path):
    stack = start_stack(env={"OPSCONSOLE_METRICS_TOKEN": TOKEN, "OPSCONSOLE_WEB_PROCESSES": "2"})
    (tmp_path / "set-up.toml").write_text(SET_UP.format(url=receiver.url))
    stack.run("apply", tmp_path / "set-up.toml")
    headers = {"Authorization": f"Bearer {stack.run('token', 'agent')}", "traceparent": TRACE}
    for number in range(20):
        call, key = {"tool": "ping", "arguments": {"n": number}}, {"Idempotency-Key": uuid4().hex}
        assert requests.post(f"{stack.url}/api/v1/operations", json=call, headers=headers | key).status_code == 201
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "ping", "arguments": {}}}
    assert requests.post(f"{stack.url}/mcp", json=call, headers=headers | {"Accept": "application/json"}).ok
    assert wait_until(lambda: len(receiver.requests) == 21, 60)
    assert {request.headers["traceparent"] for request in receiver.requests} == {TRACE}

    stack.stop()
    stack.start()
    now = Scrape(requests.get(f"{stack.url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text)
    promtool("check", "metrics", text=now.text)
    assert [now("requests_total", interface=each, status="2xx") for each in ("rest", "mcp")] == [20, 1]
    assert now("operations_total", outcome="completed") == now("call_seconds_count", destination="billing") == 21
