"""A real streaming replica is promoted under a console that keeps running."""

import os
import signal
import subprocess
from contextlib import suppress

import psycopg
import pytest
import requests

from opsconsole.launcher.account import hand_over, seen_from_inside, working_in
from opsconsole.launcher.children import stop
from opsconsole.launcher.download import programs
from opsconsole.launcher.home import open_home
from opsconsole.launcher.locks import wait_until
from opsconsole.launcher.ports import LOOPBACK, free_port
from opsconsole.launcher.postgres import Postgres
from tests.finance import finance_file
from tests.stack import PATIENCE, Stack


class Pair:
    """A primary and its standby. A failover moves the primary's address to the standby."""

    def __init__(self, folder):
        self.primary, self.standby = (Postgres(open_home(folder / name)) for name in ("primary", "standby"))
        self.port, self.standby_port = free_port(), free_port()
        self.url = self.primary.url(self.port)
        self.standby_url = self.primary.url(self.standby_port)

    def __enter__(self):
        self.start(self.primary, self.port)
        with (self.primary.data / "pg_hba.conf").open("a") as rules:
            rules.write(f"host replication all {LOOPBACK}/32 scram-sha-256\n")
        value(self.url, "SELECT pg_reload_conf()")
        self.standby.data.mkdir(mode=0o700, parents=True)
        hand_over(self.standby.data)
        copy = ["--dbname", self.url, "--pgdata", seen_from_inside(self.standby.data), "--checkpoint=fast", "-R", "-N"]
        subprocess.run([programs() / "pg_basebackup", *copy], check=True, **working_in(self.standby.data))
        self.start(self.standby, self.standby_port)
        return self

    def __exit__(self, *error):
        stop([self.standby.child, self.primary.child])

    def start(self, server, port):
        server.start(port)
        assert wait_until(lambda: value(self.primary.url(port), "SELECT true"), PATIENCE), server.child.failure()

    def fall_behind(self):
        """The standby has all that is committed now, and gets nothing more."""
        caught_up = f"SELECT pg_last_wal_replay_lsn() >= '{value(self.url, 'SELECT pg_current_wal_flush_lsn()')}'"
        assert wait_until(lambda: value(self.standby_url, caught_up), PATIENCE)
        stop([self.standby.child])

    def fail_over(self):
        os.kill(self.primary.child.pid(), signal.SIGQUIT)
        assert wait_until(lambda: not self.primary.child.pid(), PATIENCE)
        self.start(self.standby, self.port)
        assert value(self.url, "SELECT pg_promote()")


def value(url, query):
    """None while the server is away."""
    with suppress(psycopg.OperationalError), psycopg.connect(url, autocommit=True) as database:
        return database.execute(query).fetchone()[0]
    return None


@pytest.mark.slow
def test_payments_that_the_standby_missed_are_not_sent_again(tmp_path, receiver):
    def pay(invoice):
        body = {"tool": "pay_invoice", "arguments": {"invoice": invoice, "amount": "10.00"}}
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": invoice}
        return requests.post(f"{stack.url}/api/v1/operations", json=body, headers=headers, timeout=60).ok

    def completed(count):
        query = "SELECT count(*) FROM operations_operation WHERE state = 'completed'"
        return wait_until(lambda: value(pair.url, query) == count, PATIENCE)

    invoices = [f"INV-{number}" for number in range(6)]
    setup = (
        finance_file(receiver.url).replace('risk = "high"', 'risk = "low"').replace("roles = []", "roles = ['admin']")
    )
    (tmp_path / "setup.toml").write_text(setup)
    with Pair(tmp_path) as pair, Stack(tmp_path / "console", env={"DATABASE_URL": pair.url}) as stack:
        stack.run("apply", tmp_path / "setup.toml")
        token, running = stack.run("token", "billing-agent"), (stack.pid("web"), stack.pid("worker"))
        assert pay(invoices[0]) and completed(1)

        pair.primary.child.kill()  # a crash loses nothing
        pair.start(pair.primary, pair.port)
        assert wait_until(lambda: pay(invoices[0]), PATIENCE)
        assert "Not in recovery" in stack.run("recovery")

        pair.fall_behind()
        assert all(wait_until(lambda each=each: pay(each), PATIENCE) for each in invoices) and completed(6)
        pair.fail_over()
        told = "SELECT count(*) FROM people_notification WHERE kind = 'recovery'"
        assert wait_until(lambda: value(pair.url, told), PATIENCE), stack.logs()
        assert completed(1) and "In recovery" in stack.run("recovery")

        stack.run("recovery", "end", "--reason", "The old primary is off")
        assert all(wait_until(lambda each=each: pay(each), PATIENCE) for each in invoices)
        assert completed(6), stack.logs()
        assert sorted(each.json["invoice"] for each in receiver.effects) == invoices
        assert value(pair.url, told) == 1 and (stack.pid("web"), stack.pid("worker")) == running


@pytest.mark.slow
def test_up_refuses_a_journal_that_it_cannot_write(tmp_path):
    (tmp_path / "journal").touch()
    stack = Stack(tmp_path, env={"OPSCONSOLE_JOURNAL": str(tmp_path / "journal")})
    refused = stack.call("up", "--port", stack.port)
    assert refused.returncode and "cannot be written" in refused.stderr and "Ready" not in refused.stdout
