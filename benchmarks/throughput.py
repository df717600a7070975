"""Proposals end to end, from the first POST to the last delivery, with the CPU time that each part spends on one.

python -m benchmarks.throughput [--operations 3000]
"""

import argparse
import time
from collections import Counter
from contextlib import suppress

import psutil
import uvloop

from benchmarks.contenders import Contender, console
from benchmarks.installation import until
from benchmarks.receiver import Receiver
from tests.stack import ROLES, Stack

WARM_UP = 300


async def rate(contender: Contender, receiver: Receiver, operations: int, *, gated: bool) -> float:
    """Operations a second. Raises unless the receiver gets each exactly once."""
    before, act = len(receiver.charges), contender.gated if gated else contender.automatic
    started = time.perf_counter()
    await contender.client.each([f"INV-{before + number}" for number in range(operations)], act)
    await until(lambda: len(receiver.charges) >= before + operations)
    seconds = time.perf_counter() - started
    if receiver.duplicates or len(receiver.charges) != before + operations:
        raise RuntimeError(f"{contender.name} made {receiver.charges.total()} calls for {before + operations}.")
    return operations / seconds


def cpu_seconds(stack: Stack) -> Counter[str]:
    spent = Counter({"load": time.process_time()})
    for role in ROLES:
        main = psutil.Process(stack.pid(role))
        for process in (main, *main.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                spent[role] += sum(process.cpu_times()[:4])
    return spent


async def main(operations: int) -> None:
    async with console(receiver := Receiver()) as product:
        for gated in (False, True):
            await rate(product, receiver, WARM_UP, gated=gated)
            before = cpu_seconds(product.stack)
            speed = await rate(product, receiver, operations, gated=gated)
            spent = cpu_seconds(product.stack) - before
            parts = ", ".join(f"{role} {seconds * 1000 / operations:.2f}" for role, seconds in spent.most_common())
            title = "with approval" if gated else "automatic"
            print(f"{title}: {speed:.0f} a second; {spent.total() * 1000 / operations:.2f} ms of CPU each ({parts})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=3000)
    uvloop.run(main(parser.parse_args().operations))
