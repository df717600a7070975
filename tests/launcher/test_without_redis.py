"""What goes on while Redis is down."""

import os
import signal
import threading

import psycopg
import pytest
import requests

from benchmarks.installation import SETUP
from opsconsole.launcher.locks import wait_until
from tests.acceptance.story import Team
from tests.receiver import hang
from tests.stack import PATIENCE


@pytest.mark.slow
def test_leases_expiry_and_sealing_go_on_while_redis_is_down(stack, receiver):
    def comes_true(sql):
        return wait_until(lambda: database.execute(sql).fetchone()[0], 60)

    def stalled():
        return requests.get(f"{stack.url}/readyz", timeout=60).json()["stalled"]

    team, released = Team(stack), threading.Event()
    (setup := stack.directory / "billing.toml").write_text(f'{SETUP}url = "{receiver.url}"\ntimeout_seconds = 60')
    stack.run("apply", setup)
    headers = {"Authorization": f"Bearer {stack.run('token', 'billing-agent')}", "Idempotency-Key": "1"}
    receiver.script("/charges", hang(released, apply=True))
    (settings := stack.home / "valkey" / "valkey.conf").unlink()
    settings.mkdir()  # so that `up` cannot start it again
    os.kill(stack.pid("valkey"), signal.SIGKILL)

    body = {"tool": "pay_invoice", "arguments": {"invoice": "1", "amount": "10.00"}}
    requests.post(f"{stack.url}/api/v1/operations", json=body, headers=headers, timeout=60).raise_for_status()
    waiting = team.propose().json()
    assert wait_until(lambda: receiver.effects, PATIENCE), stack.logs()
    stack.kill("worker")  # its successor never sees Redis
    released.set()
    with psycopg.connect(stack.database_url, autocommit=True) as database:
        database.execute("UPDATE outbox_message SET lease_until = now() WHERE lease_until IS NOT NULL")
        database.execute("UPDATE approvals_approval SET expires_at = now()")
        assert comes_true("SELECT count(*) FROM outbox_attempt WHERE outcome = 'unknown'"), stack.logs()
        assert team.outcome(waiting)["state"] == "expired"
        assert comes_true("SELECT count(*) = 0 FROM audit_pending"), stack.logs()
        database.execute("UPDATE outbox_pulse SET at = at - interval '1 minute' WHERE duty = 'sweep'")
    assert (stack.pid("valkey"), len(receiver.effects), stalled()) == (None, 1, ["sweep"])

    settings.rmdir()
    assert wait_until(lambda: stalled() == [], PATIENCE), stack.logs()
