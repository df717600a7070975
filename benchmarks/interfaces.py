"""The same operations over raw REST and over MCP, from the first request to the last delivery.

python -m benchmarks.interfaces [--operations 3000] [--connections 16 64 256]

A REST proposal is answered at once. An MCP call waits for its outcome, so it holds its connection for longer.
"""

import argparse
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial

import uvloop

from benchmarks.installation import installed, until
from benchmarks.load import Agent
from benchmarks.receiver import Receiver
from benchmarks.throughput import WARM_UP, cpu_seconds
from tests.stack import Stack

CURRENT, WITH_INITIALIZE = "2026-07-28", "2025-11-25"

type Pay = Callable[[str], Awaitable[object]]


async def pay_over_mcp(agent: Agent, token: str, protocol: str, invoice: str) -> None:
    params: dict[str, object] = {"name": "pay_invoice", "arguments": {"invoice": invoice, "amount": "10.00"}}
    if protocol == CURRENT:
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": protocol,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    headers = (
        f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\nAccept: application/json\r\n"
        f"MCP-Protocol-Version: {protocol}\r\nMcp-Method: tools/call\r\nMcp-Name: pay_invoice\r\n"
    )
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    reply = await agent.post("/mcp", headers, body, expected=200)
    if json.loads(reply)["result"]["isError"]:
        raise RuntimeError(reply.decode())


async def pay_and_wait(agent: Agent, invoice: str) -> None:
    await agent.ask("GET", f"/operations/{(await agent.pay(invoice))['id']}?wait=2")


async def rate(agent: Agent, pay: Pay, receiver: Receiver, operations: int) -> float:
    """Operations a second. Raises unless the receiver gets each exactly once."""
    before, started = len(receiver.charges), time.perf_counter()
    await agent.each([f"INV-{before + number}" for number in range(operations)], pay)
    await until(lambda: len(receiver.charges) >= before + operations)
    seconds = time.perf_counter() - started
    if receiver.duplicates or len(receiver.charges) != before + operations:
        raise RuntimeError(f"The receiver got {receiver.charges.total()} calls for {before + operations}.")
    return operations / seconds


async def compare(stack: Stack, agent: Agent, token: str, receiver: Receiver, operations: int) -> None:
    over_mcp = {f"MCP {each}": partial(pay_over_mcp, agent, token, each) for each in (CURRENT, WITH_INITIALIZE)}
    speeds = {}
    for name, pay in {"REST": agent.pay, "REST, then ?wait": partial(pay_and_wait, agent), **over_mcp}.items():
        await rate(agent, pay, receiver, WARM_UP)
        before = cpu_seconds(stack)
        speeds[name] = speed = await rate(agent, pay, receiver, operations)
        spent = cpu_seconds(stack) - before
        print(
            f"  {name}: {speed:.0f} a second, {speed / speeds['REST']:.0%} of REST; "
            f"{spent.total() * 1000 / operations:.2f} ms of CPU each, "
            f"{spent['web'] * 1000 / operations:.2f} of it in the web process"
        )


async def main(operations: int, connections: list[int]) -> None:
    async with installed(receiver := Receiver()) as (stack, _):
        token = stack.run("token", "billing-agent")
        for width in connections:
            print(f"{width} connections")
            with closing(Agent(stack.port, token, width)) as agent:
                await compare(stack, agent, token, receiver, operations)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=3000)
    parser.add_argument("--connections", type=int, nargs="+", default=[16, 64, 256])
    uvloop.run(main(**vars(parser.parse_args())))
