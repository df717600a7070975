"""The console against itself: beside a destination that hangs, with large arguments, over a long run, and when full.

python -m benchmarks.strain [--long 100000] [--stored 1000000]
"""

import argparse
import asyncio
import json
import time
from itertools import count
from statistics import median

import uvloop

from benchmarks.contenders import Console, console
from benchmarks.installation import until
from benchmarks.receiver import Fault, Receiver
from benchmarks.seeding import seed
from benchmarks.throughput import rate

OPERATIONS = 4000
HANGING_ONE_IN = 20
TOOLS = """
[[destinations]]
name = "hanging"
url = "{url}"
allow_private = true
breaker_failures = 1000000  # an open breaker would make this easy

[[tools]]
name = "pay_elsewhere"
risk = "low"
schema = {{ type = "object", properties = {{ invoice = {{ type = "string" }} }} }}
steps = [{{ name = "charge", destination = "hanging", path = "/charges" }}]

[[agents]]
name = "billing-agent"
sponsor = "finance-clerk"
tools = ["pay_invoice", "pay_large_invoice", "pay_elsewhere"]
groups = ["Finance"]
rate_per_minute = 1000000
"""


class Variant(Console):
    """The same installation, with other calls in place of the automatic ones."""

    def __init__(self, product: Console, *, hanging: bool = False, kibibytes: int = 0) -> None:
        vars(self).update(vars(product))
        self._hanging, self._calls = hanging, count()
        self._clause = "The term renews by one year unless notice is given 90 days ahead" * 16 * kibibytes

    async def automatic(self, invoice: str) -> None:
        if self._hanging and next(self._calls) % (HANGING_ONE_IN - 1) == 0:
            await self._propose("pay_elsewhere", f"other-{invoice}", {"invoice": invoice})
        await self._propose("pay_invoice", invoice, {"invoice": invoice, "amount": "10.00", "clause": self._clause})

    async def _propose(self, tool: str, key: str, arguments: dict[str, str]) -> None:
        body = json.dumps({"tool": tool, "arguments": arguments})
        await self.client.ask("POST", "/operations", f"Idempotency-Key: {key}\r\n", body)


async def steady(product: Console, receiver: Receiver) -> float:
    return median([await rate(product, receiver, OPERATIONS, gated=False) for _ in range(3)])


async def large_arguments(product: Console, receiver: Receiver) -> None:
    for size in (1, 8, 64):
        speed = await rate(Variant(product, kibibytes=size), receiver, OPERATIONS // size + 200, gated=False)
        print(f"{size} KiB of arguments: {speed:.0f} a second, {speed * size / 1024:.1f} MiB a second", flush=True)


async def long_run(product: Console, receiver: Receiver, operations: int) -> None:
    started, megabytes = time.perf_counter(), []
    for _ in range(10):
        await rate(product, receiver, operations // 10, gated=False)
        megabytes.append(round(sum(each.memory_full_info().pss for each in product.stack.processes()) / 1e6))
    speed = operations / (time.perf_counter() - started)
    print(f"{operations:,} operations at {speed:.0f} a second; MB after each tenth: {megabytes}", flush=True)


async def beside_hanging(product: Console, receiver: Receiver) -> None:
    await (hanging := Receiver({Fault.STAYS_SILENT: 1})).start()
    (product.stack.directory / "strain.toml").write_text(TOOLS.format(url=hanging.url))
    product.stack.run("apply", "strain.toml")
    alone, beside = [await steady(Variant(product, hanging=each), receiver) for each in (False, True)]
    await until(lambda: hanging.calls)
    print(f"Beside a destination that hangs: {beside:.0f} a second, {beside / alone:.0%} of {alone:.0f}", flush=True)
    hanging.stop()


async def when_full(product: Console, receiver: Receiver, stored: int) -> None:
    empty = await steady(product, receiver)
    body = json.dumps({"tool": "pay_large_invoice", "arguments": {"invoice": "OPEN", "amount": "10.00"}})
    await product.client.ask("POST", "/operations", "Idempotency-Key: open\r\n", body)
    await asyncio.to_thread(seed, product.stack.database_url, stored)
    full = await steady(product, receiver)
    print(f"With {stored:,} stored: {full:.0f} a second, {full / empty:.0%} of {empty:.0f}", flush=True)


async def main(long: int, stored: int) -> None:
    if long:
        async with console(receiver := Receiver()) as product:
            await long_run(product, receiver, long)
            await large_arguments(product, receiver)
            await beside_hanging(product, receiver)
    if stored:
        async with console(receiver := Receiver()) as product:
            await when_full(product, receiver, stored)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", type=int, default=100_000, help="0 leaves out all but the last run")
    parser.add_argument("--stored", type=int, default=1_000_000, help="0 leaves the last run out")
    uvloop.run(main(**vars(parser.parse_args())))
