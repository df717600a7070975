"""What sealing costs, how fast the log verifies and in how much memory, and how proofs grow."""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import django
import psutil
from django.core.management import call_command
from django.db import connection

from opsconsole.launcher import servers
from opsconsole.launcher.home import open_home
from tests.servers import running, without_settings

ROUND = 10_000  # what a sweep finds at 5,000 entries a second
STATEMENT = 20  # entries that are inserted together
OPERATION = 4  # entries of one operation
# In a process of its own, so that the peak memory is that of verifying.
ALONE = """
import django; django.setup()
from benchmarks.audit import {0}; {0}()
"""


class Meter:
    """Clock time, and the CPU time of this process and of its PostgreSQL backend."""

    def __init__(self) -> None:
        connection.ensure_connection()
        self._backend = psutil.Process(connection.connection.info.backend_pid)
        self.clock = self.python = self.postgres = 0.0

    def _read(self) -> tuple[float, float, float]:
        return time.perf_counter(), time.process_time(), sum(self._backend.cpu_times()[:2])

    @contextmanager
    def running(self) -> Iterator[None]:
        before = self._read()
        yield
        clock, python, postgres = (now - then for now, then in zip(self._read(), before, strict=True))
        self.clock, self.python, self.postgres = self.clock + clock, self.python + python, self.postgres + postgres

    def per(self, count: int) -> str:
        return f"{self.python / count * 1e6:.1f} µs of Python and {self.postgres / count * 1e6:.1f} µs of PostgreSQL"


def write(count: int) -> None:
    from audit import entries
    from opsconsole.store.change import Change
    from opsconsole.store.fields import new_id

    details = {"tool": "pay_invoice", "arguments": {"invoice": "INV-2026-000001", "amount": "1250.00"}}
    for _ in range(count // STATEMENT):
        with Change(begin=False) as change:
            for operation in [new_id() for _ in range(STATEMENT // OPERATION)]:
                for position in range(1, OPERATION + 1):
                    place: dict[str, Any] = {"operation": operation, "position": position, "agent": 1}
                    entries.record(change, entries.WORKER, "operation.proposed", "processing", details, **place)


def queueing() -> str:
    """The trigger's own time, as PostgreSQL reports it. Nothing is kept."""
    from django.db import transaction

    insert = f"""EXPLAIN (ANALYZE, FORMAT JSON) INSERT INTO audit_entry (id, at, transaction, action, outcome, actor,
    leaf, mac) SELECT uuidv7(), now(), uuidv7(), '', '', '', '', '' FROM generate_series(1, {STATEMENT})"""
    times = []
    with transaction.atomic(), connection.cursor() as cursor:
        for _ in range(201):
            cursor.execute(insert)
            times.append(cursor.fetchone()[0][0]["Triggers"][0]["Time"])
        transaction.set_rollback(True)
    return f"{sorted(times)[100] * 1000:.0f} µs a statement of {STATEMENT} entries"


def verify() -> None:
    from audit.verify import log_checks

    with (meter := Meter()).running():
        size = log_checks.verify().size
    print(f"Verified {size:,} in {meter.clock:.1f} s: {size / meter.clock:,.0f} a second, {meter.per(size)} each")
    print(f"Peak memory of the verifying process: {peak_megabytes():.0f} MB")


def bundle() -> None:
    from audit import entries, tree
    from audit.bundles import export, files

    path = Path(os.environ["OPSCONSOLE_HOME"], "bundle.jsonl")
    with (meter := Meter()).running():
        files.write(path, lambda: export.of_period(entries.COMMAND_LINE))
    size = tree.latest().size
    print(f"Exported a bundle of {path.stat().st_size >> 20} MB in {meter.clock:.1f} s: {meter.per(size)} each")
    with (meter := Meter()).running():
        files.verify(path, tree.verifiers())
    print(f"Verified it in {meter.clock:.1f} s: {size / meter.clock:,.0f} a second, {meter.per(size)} each")
    print(f"Peak memory of exporting and verifying it: {peak_megabytes():.0f} MB")


def peak_megabytes() -> float:
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(peak.split()[1]) / 1024


def measure(size: int) -> None:
    from audit import merkle, sealing, tree
    from audit.verify import log_checks

    connection.cursor().execute("SET synchronous_commit = off")  # writing the entries is not what is measured
    print(f"Queueing: {queueing()}")
    meter = Meter()
    for _ in range(size // ROUND):
        write(ROUND)
        with meter.running():
            sealing.seal()
    latest = tree.latest()
    print(f"Sealed {latest.size:,} in {meter.clock:.1f} s: {meter.per(latest.size)} each", flush=True)
    with (meter := Meter()).running():
        for _ in range(1000):
            sealing.seal()
    print(f"With nothing to seal: {meter.per(1000)} a sweep", flush=True)
    subprocess.run([sys.executable, "-c", ALONE.format("verify")], check=True)
    subprocess.run([sys.executable, "-c", ALONE.format("bundle")], check=True)
    with (meter := Meter()).running():
        log_checks.verify_slice()
        log_checks.Verdict.objects.update(passed_at=None)
        log_checks.verify_slice()
    print(f"One of beat's slices: {meter.clock:.2f} s, {meter.python + meter.postgres:.2f} s of CPU")
    for leaves in (10**power for power in range(2, 9) if 10**power <= latest.size):
        index = leaves // 3
        with (meter := Meter()).running():  # as a bundle has it: the hashes before the leaf, and those after
            before, after = tree.hashes_over(0, index), tree.hashes_over(index + 1, leaves)
        frontier, proof = merkle.Frontier(index, list(before)), before + after
        frontier.push(*tree.hashes_between(index, index + 1))
        frontier.skip_to(leaves, after)
        assert frontier.root() == merkle.fold(tree.hashes_over(0, leaves))
        print(f"A proof among {leaves:,}: {len(proof)} hashes, {32 * len(proof)} bytes, {meter.clock * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000, help=f"rounded down to a multiple of {ROUND:,}")
    size = max(parser.parse_args().entries, ROUND)
    for name in os.environ.keys() - without_settings(os.environ).keys():
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="opsconsole-benchmark-") as directory:
        home = open_home(Path(directory))
        with running(servers.embedded(home)) as urls:
            os.environ.update(urls, OPSCONSOLE_HOME=str(home.path), DJANGO_SETTINGS_MODULE="opsconsole.settings")
            django.setup()
            with redirect_stdout(io.StringIO()):  # the link for a first admin
                call_command("prepare")
            measure(size)
            connection.close()


if __name__ == "__main__":
    main()
