"""A real `up` in a temporary home, set up with `apply` for an agent that pays invoices at the receiver."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import Any

import psutil
import psycopg

from benchmarks.load import Agent
from benchmarks.receiver import Receiver
from tests.stack import PATIENCE, Stack

SETUP = """
[[groups]]
name = "Finance"

[[users]]
username = "finance-clerk"
email = "finance-clerk@example.com"
member_of = ["Finance"]

[[agents]]
name = "billing-agent"
sponsor = "finance-clerk"
tools = ["pay_invoice"]
groups = ["Finance"]
rate_per_minute = 1000000

[[tools]]
name = "pay_invoice"
description = "Pay an invoice."
risk = "low"
approver_group = "Finance"
business_key = ["invoice"]
schema.type = "object"
schema.required = ["invoice", "amount"]
schema.properties = { invoice = { type = "string" }, amount = { type = "string" }, clause = { type = "string" } }

[[tools.steps]]
name = "charge"
destination = "billing"
path = "/charges"
recovery = "lookup"
lookup_path = "/charges/{key}"

[[destinations]]
name = "billing"
allow_private = true
"""


@asynccontextmanager
async def installed(
    receiver: Receiver, env: dict[str, str] | None = None, **destination: float
) -> AsyncIterator[tuple[Stack, Agent]]:
    """Start the receiver and the console. The destination has its default settings, but for those given."""
    await receiver.start()
    with tempfile.TemporaryDirectory(prefix="opsconsole-benchmark-") as directory, Stack(directory, env) as stack:
        settings = "".join(f"{name} = {value!r}\n" for name, value in {"url": receiver.url, **destination}.items())
        (stack.directory / "setup.toml").write_text(SETUP + settings)
        stack.run("apply", "setup.toml")
        with closing(Agent(stack.port, stack.run("token", "billing-agent"))) as agent:
            try:
                yield stack, agent
            except Exception as error:
                error.add_note(stack.logs())
                raise
            finally:
                receiver.stop()


async def kill(stack: Stack, role: str) -> None:
    """SIGKILL every process of the role, and wait until the launcher has started another."""
    main = psutil.Process(stack.pid(role) or -1)
    for process in (main, *main.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    await until(lambda: stack.pid(role) not in (None, main.pid), every=0.1)


async def until(holds: Callable[[], object], seconds: float = PATIENCE, every: float = 0.005) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nothing came of it in {seconds} seconds.")
        await asyncio.sleep(every)


def query(stack: Stack, sql: str) -> list[tuple[Any, ...]]:
    with psycopg.connect(stack.database_url) as connection:
        return connection.execute(sql).fetchall()
