"""A real `up`, with processes that hang, a database that is frozen and senders that never finish."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest
import requests

from opsconsole.launcher.locks import wait_until
from tests.finance import finance_file
from tests.stack import PATIENCE, Stack

pytestmark = pytest.mark.slow

MIB = 1024 * 1024
PAYMENT = {"tool": "pay_invoice", "arguments": {"invoice": "A-1", "amount": "10"}}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), env={"OPSCONSOLE_WEB_PROCESSES": "1"}) as stack:
        (stack.directory / "setup.toml").write_text(finance_file())
        stack.run("apply", "setup.toml")
        stack.agent = {"Authorization": f"Bearer {stack.run('token', 'billing-agent')}"}
        yield stack


def propose(stack, key, **request):
    headers = stack.agent | {"Idempotency-Key": key}
    return requests.post(f"{stack.url}/api/v1/operations", headers=headers, timeout=60, **request or {"json": PAYMENT})


def call_over_mcp(stack):
    params = {"name": PAYMENT["tool"], "arguments": PAYMENT["arguments"]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = stack.agent | {"Accept": "application/json, text/event-stream"}
    return requests.post(f"{stack.url}/mcp", json=call, headers=headers, timeout=60)


def get(stack, path):
    return requests.get(stack.url + path, timeout=30)


def is_ready(stack):
    with suppress(requests.ConnectionError):
        return get(stack, "/readyz").ok


def family(stack, role):
    main = psutil.Process(stack.pid(role))
    return [main, *main.children()]


@contextmanager
def frozen(stack, role):
    os.kill(stack.pid(role), signal.SIGSTOP)
    try:
        for each in family(stack, role):
            with suppress(psutil.NoSuchProcess):
                each.suspend()
        yield
    finally:
        for each in family(stack, role):
            each.resume()


def test_with_a_frozen_database_agents_are_told_to_send_again_and_nothing_is_replaced(stack):
    before = family(stack, "web"), family(stack, "worker")
    with frozen(stack, "postgres"), ThreadPoolExecutor(30) as threads:
        calls = [threads.submit(propose, stack, "frozen") for _ in range(20)] + [threads.submit(call_over_mcp, stack)]
        for answer in (each.result() for each in calls):
            assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
            assert "may or may not" in answer.json()["detail"] or answer.url.endswith("/mcp")
        assert get(stack, "/healthz").ok
        assert get(stack, "/admin/login/").ok
        assert get(stack, "/readyz").json()["stalled"] == ["database"]
    assert wait_until(lambda: propose(stack, "frozen").ok, PATIENCE)
    assert len(requests.get(f"{stack.url}/api/v1/operations", headers=stack.agent).json()["items"]) == 1
    assert (family(stack, "web"), family(stack, "worker")) == before


def test_strangers_unfinished_bodies_hold_little_and_are_cut_off(stack):
    def memory():
        return sum(each.memory_info().rss for each in family(stack, "web"))

    def begin(number):
        length = f"Content-Length: {4 * MIB}\r\n\r\n" if number % 2 else "Transfer-Encoding: chunked\r\n\r\n400000\r\n"
        sender = senders.enter_context(socket.create_connection(("127.0.0.1", stack.port), timeout=2))
        with suppress(TimeoutError):
            sender.sendall(f"POST /nowhere HTTP/1.1\r\nHost: localhost\r\n{length}".encode() + nearly_all)
        return sender

    before, nearly_all = memory(), b"x" * (4 * MIB - 1)
    with ExitStack() as senders, ThreadPoolExecutor(100) as threads:
        begun = list(threads.map(begin, range(100)))
        padded = b'{"tool": "pay_invoice", "arguments": {"invoice": "B-1", "amount": "10"}}' + b" " * 900_000
        assert propose(stack, "large", data=padded).status_code == 201
        assert memory() - before < 60 * MIB
        for sender in begun:
            sender.settimeout(PATIENCE)
            assert sender.recv(12) == b"HTTP/1.1 408"


def test_suspended_processes_are_replaced(stack):
    suspended = [family(stack, "web")[-1], family(stack, "worker")[0]]
    for each in suspended:
        each.suspend()
    assert wait_until(lambda: not any(each.is_running() for each in suspended), PATIENCE)
    assert wait_until(lambda: is_ready(stack) and stack.pid("worker"), PATIENCE)
