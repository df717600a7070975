"""What agents that wait with `?wait=` cost the console, and how soon each hears of the outcome.

python -m benchmarks.waiting [--waiters 1000] [--decisions 100]
"""

import argparse
import asyncio
import json
import resource
import statistics
import time
from collections.abc import Awaitable
from typing import Any

import aiohttp
import psutil
import uvloop

from benchmarks.contenders import Console, console
from benchmarks.installation import query
from benchmarks.receiver import Receiver
from benchmarks.throughput import cpu_seconds
from tests.stack import Stack

MOST_WAITERS = 2000
IDLE_SECONDS = 3


def held(stack: Stack) -> tuple[float, int, int]:
    """The web processes' megabytes and threads, and the database's connections."""
    main = psutil.Process(stack.pid("web"))
    web = [main, *main.children(recursive=True)]
    [(connections,)] = query(stack, "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'")
    return sum(each.memory_info().rss for each in web) / 1e6, sum(each.num_threads() for each in web), connections


async def propose(product: Console, invoice: int) -> dict[str, Any]:
    body = json.dumps({"tool": "pay_large_invoice", "arguments": {"invoice": f"W-{invoice}", "amount": "10.00"}})
    return await product.client.ask("POST", "/operations", f"Idempotency-Key: W-{invoice}\r\n", body)


async def timed(what: Awaitable[object]) -> float:
    started = time.perf_counter()
    await what
    return (time.perf_counter() - started) * 1000


def report(title: str, times: list[float]) -> None:
    median, p95 = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"{title}: median {median:.0f} ms, 95% {p95:.0f} ms, longest {max(times):.0f} ms")


async def main(waiters: int, decisions: int) -> None:
    async with console(Receiver()) as product:
        stack = product.stack
        headers = {"Authorization": f"Bearer {stack.run('token', 'billing-agent')}"}
        session = aiohttp.ClientSession(stack.url, headers=headers, connector=aiohttp.TCPConnector(limit=0))

        async def wait(operation: dict[str, Any], seconds: float = 280) -> str:
            async with session.get(f"/api/v1/operations/{operation['id']}?wait={seconds}") as response:
                body = await response.json()
                return body.get("state") or body["code"]

        async def start(operations: list[dict[str, Any]]) -> list[asyncio.Task[str]]:
            tasks = []
            for number, operation in enumerate(operations, 1):
                tasks.append(asyncio.create_task(wait(operation)))
                if number % 100 == 0:
                    await wait(operation, 0)  # queues behind them
            await asyncio.sleep(1)
            return tasks

        async def completed(waiting: Awaitable[str]) -> None:
            if (state := await waiting) != "completed":
                raise RuntimeError(f"A waiter heard {state}.")

        async def decide(numbers: range) -> None:
            await asyncio.gather(*(product.approve(operations[number]) for number in numbers))
            await asyncio.gather(*(completed(tasks[number]) for number in numbers))

        async def automatic(invoice: int) -> None:
            await completed(wait(await product.client.pay(f"A-{invoice}")))

        async with session:
            await product.gated("warm-up")
            operations = await asyncio.gather(*(propose(product, number) for number in range(waiters)))
            await asyncio.gather(*(wait(operation, 0.1) for operation in operations[:8]))
            before = held(stack)
            tasks = await start(operations)
            spent = cpu_seconds(stack)
            await asyncio.sleep(IDLE_SECONDS)
            spent = cpu_seconds(stack) - spent
            if any(task.done() for task in tasks):
                raise RuntimeError("A waiter was answered before its decision.")
            memory, threads, connections = (now - then for now, then in zip(held(stack), before, strict=True))
            share = (spent["web"] + spent["postgres"]) / IDLE_SECONDS
            print(f"{waiters} waiters add {memory:.0f} MB, {threads} threads and {connections} database connections")
            print(f"web and database use {share:.1%} of a core meanwhile")
            report("click to outcome", [await timed(decide(range(n, n + 1))) for n in range(decisions)])
            together = await timed(decide(range(decisions, decisions + 50)))
            print(f"50 clicks at once, to the last outcome: {together:.0f} ms")
            report("low risk, proposal to outcome", [await timed(automatic(number)) for number in range(decisions)])

            for task in tasks:
                task.cancel()
            crowd = asyncio.gather(*map(completed, await start([operations[-2]] * waiters)))
            together = await timed(asyncio.gather(product.approve(operations[-2]), crowd))
            print(f"{waiters} waiting for one operation, click to the last outcome: {together:.0f} ms")

            tasks = await start([operations[-1]] * MOST_WAITERS)
            print(f"with {MOST_WAITERS} waiting, one more hears: {await wait(operations[-1], 0.1)}")
            for task in tasks:
                task.cancel()
            await asyncio.sleep(1)
            print(f"a second after they hang up, it hears: {await wait(operations[-1], 0.1)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waiters", type=int, default=1000)
    parser.add_argument("--decisions", type=int, default=100)
    options = parser.parse_args()
    if not 2 <= options.decisions < options.waiters - 51 <= MOST_WAITERS - 51:
        parser.error(f"Give at least 2 decisions, 52 more waiters than decisions, and at most {MOST_WAITERS} waiters.")
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * MOST_WAITERS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    uvloop.run(main(options.waiters, options.decisions))
