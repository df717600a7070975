"""Whole commands, start-up included, beside a running console that holds many operations.

python -m benchmarks.commands [--operations 1000 100000]
"""

import argparse
import asyncio
import time

import requests
import uvloop

from benchmarks.contenders import console
from benchmarks.installation import query, until
from benchmarks.receiver import Receiver
from benchmarks.throughput import rate

COMMANDS = ["--version", "apply gated.toml", "token billing-agent", "retention", "audit verify", "backup {size}.backup"]
SCRAPER = "only-for-this-benchmark-" * 2
UNENDED = "SELECT count(*) FROM operations_operation WHERE ended_at IS NULL"


async def main(sizes: list[int]) -> None:
    async with console(receiver := Receiver(), {"OPSCONSOLE_METRICS_TOKEN": SCRAPER}) as product:
        stack = product.stack
        for size in sorted(sizes):
            await rate(product, receiver, size - len(receiver.charges), gated=False)
            await until(lambda: query(stack, UNENDED) == [(0,)], every=0.2)
            await asyncio.sleep(5)  # sealing
            print(f"{size:,} operations")
            for command in COMMANDS:
                started = time.perf_counter()
                stack.run(*command.format(size=size).split())
                print(f"  {command.partition(' {')[0]:24}{time.perf_counter() - started:6.2f} s", flush=True)
            scrape = requests.get(f"{stack.url}/metrics", headers={"Authorization": f"Bearer {SCRAPER}"}, timeout=60)
            scrape.raise_for_status()
            print(f"  {'GET /metrics':24}{scrape.elapsed.total_seconds():6.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, nargs="+", default=[1000, 100_000])
    uvloop.run(main(parser.parse_args().operations))
