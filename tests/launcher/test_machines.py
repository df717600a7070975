"""Two of each role, each in a home of its own, with nothing in common but two servers and the environment."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

import psycopg
import pytest
import requests

from benchmarks.installation import SETUP
from opsconsole.launcher import servers
from opsconsole.launcher.children import stop
from opsconsole.launcher.home import open_home
from opsconsole.launcher.locks import wait_until
from opsconsole.launcher.ports import free_port
from tests.receiver import hang
from tests.servers import running, without_settings
from tests.stack import CHECKOUT, PATIENCE

pytestmark = pytest.mark.slow

PROGRAM = [sys.executable, CHECKOUT / "manage.py"]


class Machine:
    def __init__(self, role, directory, env):
        self.role, self.home, self.log = role, directory, directory.with_suffix(".log")
        self.env, self.port = env | {"OPSCONSOLE_HOME": str(directory)}, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        options = ["--port", str(self.port)] if self.role == "web" else []
        with self.log.open("a") as log:
            self.process = subprocess.Popen([*PROGRAM, self.role, *options], env=self.env, stdout=log, stderr=log)

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def answers(self, path):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(requests.ConnectionError):
            return requests.get(self.url + path, timeout=PATIENCE).ok
        return False

    def run(self, *arguments):
        done = subprocess.run([*PROGRAM, *arguments], env=self.env, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def propose(self, token, invoice, mcp):
        arguments, headers = {"invoice": invoice, "amount": "10.00"}, {"Authorization": f"Bearer {token}"}
        if mcp:
            path, headers["Accept"] = "/mcp", "application/json, text/event-stream"
            call = {"name": "pay_invoice", "arguments": arguments}
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        else:
            path, headers["Idempotency-Key"] = "/api/v1/operations", invoice
            body = {"tool": "pay_invoice", "arguments": arguments}
        return requests.post(self.url + path, json=body, headers=headers, timeout=PATIENCE)


class Agents:
    """Each sends every invoice to both web servers, and again to the other when one does not accept it."""

    def __init__(self, webs, token):
        self.webs, self.token, self.accepted, self.statuses = webs, token, [], Counter()

    def pay(self, invoice, mcp):
        accepted, deadline = 0, time.monotonic() + PATIENCE
        for turn in count(len(self.accepted)):
            assert time.monotonic() < deadline, self.statuses
            with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                answer = self.webs[turn % 2].propose(self.token, invoice, mcp)
                self.statuses[answer.status_code] += 1
                accepted += answer.ok and not (mcp and answer.json()["result"].get("isError"))
            if accepted == 2:
                self.accepted.append(invoice)
                return
            time.sleep(0.05)

    @contextmanager
    def working(self):
        done = threading.Event()

        def work(name):
            for number in count():
                if done.is_set():
                    return
                self.pay(f"{name}-{number}", mcp=name.startswith("mcp"))

        with ThreadPoolExecutor(4) as threads:
            running = [threads.submit(work, name) for name in ("rest-a", "rest-b", "mcp-a", "mcp-b")]
            try:
                yield
            finally:
                done.set()
            for each in running:
                each.result()

    def go_on(self):
        goal = len(self.accepted) + 20
        assert wait_until(lambda: len(self.accepted) >= goal, PATIENCE), self.statuses


def test_two_of_each_role_pay_each_invoice_once_through_restarts_and_an_outage(tmp_path, receiver):
    with ExitStack() as stack:
        postgres, _ = shared = servers.embedded(open_home(tmp_path / "servers"))
        env = without_settings(os.environ) | stack.enter_context(running(shared))
        env |= {"OPSCONSOLE_SECRET": "s" * 32, "OPSCONSOLE_PUBLIC_URL": "http://127.0.0.1"}
        webs, workers, beats = (
            [Machine(role, tmp_path / f"{role}-{number}", env) for number in (1, 2)]
            for role in ("web", "worker", "beat")
        )

        def rows(sql):
            with psycopg.connect(env["DATABASE_URL"]) as connection:
                return connection.execute(sql).fetchall()

        for machine in (*webs, workers[0], *beats):  # they race to migrate an empty database
            machine.start()
            stack.callback(machine.stop)
        assert wait_until(lambda: all(web.answers("/readyz") for web in webs), PATIENCE)
        (setup := tmp_path / "setup.toml").write_text(
            f'{SETUP}url = "{receiver.url}"\ntimeout_seconds = 20\nsettle_seconds = 1\nbackoff_seconds = 0.1'
        )
        webs[0].run("apply", setup)
        agents = Agents(webs, webs[1].run("token", "billing-agent"))

        # The only worker is told to stop in the middle of a call.
        receiver.script("/charges", hang(answering := threading.Event(), apply=True))
        agents.pay("in-flight", mcp=False)
        assert wait_until(lambda: receiver.effects, PATIENCE)
        workers[0].process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            workers[0].process.wait(4)
        answering.set()
        assert workers[0].process.wait(PATIENCE) == 0
        assert rows("SELECT state FROM operations_operation") == [("completed",)]

        for worker in workers:
            worker.start()
        stack.callback(workers[1].stop)
        with agents.working():
            assert wait_until(lambda: len(receiver.effects) > 20, PATIENCE)
            for number in (0, 1):
                for machine in (webs[number], workers[number], beats[number]):
                    assert machine.stop() == 0, machine.log.read_text()
                    machine.start()
                assert wait_until(lambda: webs[number].answers("/healthz"), PATIENCE)  # noqa: B023 (called at once)
                agents.go_on()
            assert set(agents.statuses) == {200, 201}
            assert rows("SELECT FROM outbox_attempt WHERE outcome = 'unknown'") == []

            stop([postgres.child])
            for web in webs:
                for mcp in (False, True):
                    answer = web.propose(agents.token, "while-down", mcp)
                    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
                assert web.answers("/healthz") and not web.answers("/readyz")
            servers.start([postgres])
            agents.go_on()

        unfinished = "SELECT state, reason FROM operations_operation WHERE state <> 'completed'"
        assert wait_until(lambda: not rows(unfinished), PATIENCE), rows(unfinished)
        assert Counter(effect.json["invoice"] for effect in receiver.effects) == Counter(agents.accepted)
        assert set(agents.statuses) <= {200, 201, 503}
        assert wait_until(lambda: not rows("SELECT FROM audit_pending"), PATIENCE)
        assert rows("SELECT FROM audit_verdict WHERE problem <> ''") == []
        for worker in workers:  # each against the checkpoint in its own home
            worker.run("audit", "verify")
        assert list(tmp_path.glob("worker-*/checkpoints/latest.checkpoint"))
        assert not list(tmp_path.glob("*/keys/secret"))
        print(json.dumps({"paid": len(receiver.effects), "answers": agents.statuses}))
