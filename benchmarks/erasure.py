"""How long erasure and a purge take at each size. Each call failed once, and the purge has two legal holds to mind."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.seeding import seed
from opsconsole.launcher import servers
from opsconsole.launcher.home import open_home
from tests.receiver import Receiver, answer
from tests.servers import running
from tests.stack import CHECKOUT, Stack

SETUP = """
groups = [{ name = "Finance" }]
users = [{ username = "clerk", member_of = ["Finance"] }, { username = "manager", manages = ["Finance"] }]
destinations = [{ name = "billing", url = "URL", allow_private = true, backoff_seconds = 0 }]
agents = [{ name = "billing-agent", sponsor = "clerk", tools = ["pay_invoice"], groups = ["Finance"] }]

[[tools]]
name = "pay_invoice"
description = "Pay an invoice."
risk = "medium"
approver_group = "Finance"
title = "Pay an invoice"
schema = { type = "object", properties = { payee = { type = "string", x-sensitivity = "personal" } } }

[[tools.steps]]
name = "charge"
destination = "billing"
path = "/charges"
recovery = "lookup"
lookup_path = "/charges/{key}"
"""
PROPOSE = """
from opsconsole.operations import agents, models, proposals
from opsconsole.operations.gate import decisions
from opsconsole.operations.intake.propose import propose
from opsconsole.people.models import User
from tests.dispatcher import Dispatcher
caller = agents.caller(models.Agent.objects.get().pk)
for payee in ("Ada Waiting", "Bora Paid"):
    call = {"tool": "pay_invoice", "arguments": {"payee": payee}}
    operation = propose(caller, proposals.read_proposal(payee, call)).operation
decisions.decide(operation.id, User.objects.get(username="manager"), operation.digest, approve=True)
dispatcher = Dispatcher()
while not models.Operation.objects.exclude(ended_at=None).exists():
    dispatcher.drain()
dispatcher.close()
"""
MEASURE = """
import time, time_machine
from datetime import timedelta
from django.utils import timezone
from audit.entries import COMMAND_LINE
from opsconsole.configuration import config_file
from opsconsole.retention import erasure_requests, erasure_scope, legal_holds, purge
from opsconsole.store import clock

clock.timestamp = time.time  # which time-machine moves

def timed(name, act):
    started, result = time.perf_counter(), act()
    print(f"{name} {time.perf_counter() - started:.2f} s", end=", ")
    return result

def erase(kind, target):
    found = timed(f"{kind}: preview", lambda: erasure_requests.preview(kind, target))
    timed("erase", lambda: erasure_requests.confirm(COMMAND_LINE, kind, target, found.code, "A benchmark"))

def purge_batches(batches):
    for _ in range(batches):
        purge.purge()

erase("operation", str(erasure_scope.unerased().exclude(ended_at=None).latest("pk").pk))
timed("search for an unknown name", lambda: erasure_requests.preview("text", "Nobody Known"))
held = [("text", "Nobody Known"), ("subject", "SZL-7")]
holds = [legal_holds.place(COMMAND_LINE, *each, "A benchmark") for each in held]
config_file.apply(b"retention = { medium_months = 6, other_months = 6 }", COMMAND_LINE)
timed("purge with nothing due", purge.purge)
with time_machine.travel(timezone.now() + timedelta(300)):
    timed("purge of 1,000", lambda: purge_batches(1000 // purge.BATCH))
for hold in holds:
    legal_holds.release(COMMAND_LINE, hold.pk)
erase("text", "Bora Paid")  # all the rest
"""


def measure(size: int, folder: Path) -> str:
    stack = Stack(folder, env={"OPSCONSOLE_JOURNAL": str(folder / "journal"), "PYTHONPATH": str(CHECKOUT)})
    with Receiver() as receiver, running(servers.embedded(open_home(stack.home))) as urls:
        receiver.script("/charges", answer(429))
        (folder / "setup.toml").write_text(SETUP.replace("URL", receiver.url))
        stack.run("apply", "setup.toml")
        stack.run("shell", "--command", PROPOSE)
        seed(urls["DATABASE_URL"], size)
        command = [*stack.program, "shell", "--verbosity=0", "--command", MEASURE]  # `run` would not wait so long
        return subprocess.check_output(command, env=stack.env, text=True).rstrip(", ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[2_000, 20_000])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as directory:
            print(f"{size} operations: {measure(size, Path(directory))}", flush=True)
