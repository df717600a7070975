"""How long `backup` and `restore` take at each size. One operation in a hundred is open, and so is put in doubt."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.seeding import seed
from opsconsole.launcher import servers
from opsconsole.launcher.home import open_home
from tests.servers import running
from tests.stack import Stack

SETUP = """
groups = [{ name = "Finance" }]
users = [
    { username = "finance-clerk", member_of = ["Finance"] },
    { username = "finance-manager", manages = ["Finance"] },
]
destinations = [{ name = "billing", url = "http://127.0.0.1:9", allow_private = true }]  # no worker runs to call it
agents = [{ name = "billing-agent", sponsor = "finance-clerk", tools = ["pay_invoice"], groups = ["Finance"] }]

[[tools]]
name = "pay_invoice"
description = "Pay an invoice."
risk = "high"
approver_group = "Finance"
schema = { type = "object", properties = { invoice = { type = "string" }, amount = { type = "string" } } }
steps = [{ name = "charge", destination = "billing", path = "/charges" }]
"""
PROPOSE = """
from opsconsole.operations import agents, models, proposals
from opsconsole.operations.control import cancellation
from opsconsole.operations.intake.propose import propose
caller = agents.caller(models.Agent.objects.get().pk)
for invoice in "AB":
    call = {"tool": "pay_invoice", "arguments": {"invoice": invoice, "amount": "10.00"}}
    answer = propose(caller, proposals.read_proposal(invoice, call))
cancellation.cancel(answer.operation.id, caller.actor)
"""


def timed(stack: Stack, *arguments: object) -> str:
    started, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    stack.run(*arguments)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return f"{arguments[0]} {time.perf_counter() - started:.1f} s (CPU {cpu:.1f} s)"


def main(sizes: list[int], folder: Path) -> None:
    env, file = {"OPSCONSOLE_JOURNAL": str(folder / "journal")}, folder / "backup"
    source = Stack(folder / "source", env=env)
    (folder / "setup.toml").write_text(SETUP)
    with running(servers.embedded(open_home(source.home))) as urls:
        source.run("apply", folder / "setup.toml")
        source.run("shell", "--command", PROPOSE)
        for size in sorted(sizes):
            seed(urls["DATABASE_URL"], size)
            backup = timed(source, "backup", file)
            restore = timed(Stack(folder / str(size), env=env), "restore", file)
            print(f"{size} operations, {file.stat().st_size / 10**6:.1f} MB: {backup}, {restore}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[2_000, 20_000])
    with tempfile.TemporaryDirectory() as directory:
        main(parser.parse_args().sizes, Path(directory))
