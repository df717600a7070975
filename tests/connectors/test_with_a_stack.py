import json
import threading

import pytest

from tests.connectors.source import PERIODS, Source

DECLARATION = """
[[destinations]]
name = "source"
url = "{url}"
allow_private = true
timeout_seconds = 3
backoff_seconds = 0.01

[[connectors]]
name = "register"
destination = "source"
path = "/contracts?period={{partition}}&page={{page}}&size={{size}}"
partitions = {partitions}
quota = {{ calls = 8, seconds = 1 }}
every_minutes = 60
"""


@pytest.mark.slow
def test_a_scheduled_sync_outlives_its_worker_and_the_command_joins_it(stack, tmp_path):
    killed = threading.Event()

    def kill_once(period, page, reply, headers):
        if (period, page) == ("2026-09", 2) and not killed.is_set():
            stack.kill("worker")
            killed.set()

    with Source() as source:
        source.tamper = kill_once
        file = tmp_path / "connector.toml"
        file.write_text(DECLARATION.format(url=source.url, partitions=json.dumps(PERIODS)))
        stack.run("apply", str(file))
        assert killed.wait(180)
        done = stack.call("sync", "register", "--json")
        source.shutdown()
    whole = {"complete": True, "rows": 2400, "pages_expected": 48, "pages_done": 48, "calls": 61, "missing": []}
    assert (done.returncode, json.loads(done.stdout)) == (0, whole)
    assert len(source.calls) == 61
    assert source.most_calls_within(1) <= 8
