"""The Python client's rate of proposals beside raw REST's, each over 16 connections and until the last delivery.

python -m benchmarks.client [--operations 2000] [--rounds 3]
"""

import argparse
import asyncio
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import uvloop
from opsconsole_client import AsyncConsole, Console

from benchmarks.installation import installed, until
from benchmarks.receiver import Receiver

WARM_UP = 200


async def main(operations: int, rounds: int) -> None:
    async with installed(receiver := Receiver()) as (stack, agent):
        token = stack.run("token", "billing-agent")
        blocking, concurrent = Console(stack.url, token), AsyncConsole(stack.url, token)

        def payment(invoice: str) -> tuple[str, dict[str, str]]:
            return "pay_invoice", {"invoice": invoice, "amount": "10.00"}

        def in_threads(invoices: list[str]) -> None:
            with ThreadPoolExecutor(16) as threads:
                list(threads.map(lambda invoice: blocking.propose(*payment(invoice)), invoices))

        ways = {
            "raw REST": lambda invoices: agent.each(invoices, agent.pay),
            "AsyncConsole": lambda invoices: agent.each(invoices, lambda each: concurrent.propose(*payment(each))),
            "Console": lambda invoices: asyncio.to_thread(in_threads, invoices),
        }
        rates, cpu = defaultdict(list), defaultdict(list)
        for size in (WARM_UP, *[operations] * rounds):
            for name, propose in ways.items():
                total = len(receiver.charges) + size
                started, spent = time.perf_counter(), time.process_time()
                await propose([f"INV-{number}" for number in range(total - size, total)])
                await until(lambda total=total: len(receiver.charges) >= total)
                rates[name].append(size / (time.perf_counter() - started))
                cpu[name].append((time.process_time() - spent) * 1000 / size)
        await concurrent.close()
        if receiver.duplicates:
            raise RuntimeError("An invoice was charged twice.")
        for name in ways:
            rate, raw = statistics.median(rates[name][1:]), statistics.median(rates["raw REST"][1:])
            each = statistics.median(cpu[name][1:])
            print(f"{name}: {rate:.0f} a second, {rate / raw:.0%} of raw; {each:.2f} ms of CPU in sender and receiver")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    uvloop.run(main(**vars(parser.parse_args())))
