import threading
import time
from collections import Counter

import psutil
import psycopg
import requests

from benchmarks.installation import SETUP
from opsconsole.launcher.locks import wait_until
from tests.receiver import apply_late
from tests.stack import PATIENCE, skewed_clock

INVOICES = [f"late-{number}" for number in range(20)]
TIMES = "timeout_seconds = 1\nsettle_seconds = 120\nbackoff_seconds = 1\nbreaker_failures = 100\nconcurrency = 20"


def test_a_worker_three_minutes_ahead_repeats_no_call_that_is_applied_late(stack, receiver, tmp_path):
    def pay(invoice):
        body = {"tool": "pay_invoice", "arguments": {"invoice": invoice, "amount": "10.00"}}
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": invoice}
        requests.post(f"{stack.url}/api/v1/operations", json=body, headers=headers, timeout=PATIENCE).raise_for_status()

    def completed():
        with psycopg.connect(stack.database_url) as database:
            return database.execute("SELECT FROM operations_operation WHERE state = 'completed'").rowcount

    def calls(method):
        return [each for each in receiver.requests if each.method == method]

    def is_connected(worker):
        return any(each.status == "ESTABLISHED" for each in psutil.Process(worker.pid).net_connections())

    (setup := tmp_path / "setup.toml").write_text(f'{SETUP}url = "{receiver.url}"\n{TIMES}')
    stack.run("apply", setup)
    token = stack.run("token", "billing-agent")
    with stack.another_worker(skewed_clock(180)) as ahead:
        pay("proves-the-look-up")
        assert wait_until(lambda: completed() == 1 and is_connected(ahead), PATIENCE), stack.logs()
        applying = threading.Event()
        receiver.script("/charges", *[apply_late(applying)] * len(INVOICES))
        for invoice in INVOICES:
            pay(invoice)
        assert wait_until(lambda: len(calls("GET")) > 2 * len(INVOICES) or completed() > 1, PATIENCE)
        time.sleep(2)  # each worker polls once a second
        applying.set()
        assert wait_until(lambda: len(receiver.effects) > len(INVOICES) and completed() > len(INVOICES), PATIENCE)
        assert ahead.poll() is None, stack.logs()
    assert Counter(each.json["invoice"] for each in calls("POST")) == Counter(["proves-the-look-up", *INVOICES])
