"""What one subscription costs: automatic operations end to end, until the last event is delivered too.

python -m benchmarks.events [--operations 3000] [--rounds 5]
"""

import argparse
import asyncio
import base64
import json
import os
import secrets
import time
from collections import defaultdict
from statistics import median

import uvloop

from benchmarks.contenders import console
from benchmarks.installation import until
from benchmarks.receiver import Receiver, _answer
from benchmarks.throughput import WARM_UP, cpu_seconds, rate

EVENTS = 2  # of an automatic operation: processing and completed


class Subscriber(Receiver):
    def __init__(self) -> None:
        super().__init__()
        self.states: dict[str, list[str]] = defaultdict(list)

    def serve(self, connection: asyncio.Transport, head: bytes, body: bytes) -> None:
        data = json.loads(body)["data"]
        self.states[data["operation"]].append(data["state"])
        self.calls += 1
        _answer(connection, 200)


async def main(operations: int, rounds: int) -> None:
    receiver, subscriber = Receiver(), Subscriber()
    await subscriber.start()
    os.environ["EVENTS_SECRET"] = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    kinds = {
        "none": "",
        "webhook": f'url = "{subscriber.url}"\nallow_private = true\nsecret_env = "EVENTS_SECRET"',
        "table": 'kind = "table"',
    }
    async with console(receiver) as product:
        stack = product.stack

        def declare(kind: str, active: str) -> None:
            if kinds[kind]:
                entry = f'[[subscriptions]]\nname = "{kind}"\nis_active = {active}\n{kinds[kind]}'
                (stack.directory / "events.toml").write_text(entry)
                stack.run("apply", "events.toml")

        async def seconds_for(number: int, kind: str) -> float:
            started, expected = time.perf_counter(), subscriber.calls + number * EVENTS * (kind == "webhook")
            await rate(product, receiver, number, gated=False)
            await until(lambda: subscriber.calls >= expected)
            return time.perf_counter() - started

        rates = defaultdict(list)
        for kind in [*kinds] * rounds:
            declare(kind, "true")
            await seconds_for(WARM_UP, kind)
            before = cpu_seconds(stack)
            rates[kind].append(speed := operations / await seconds_for(operations, kind))
            spent = cpu_seconds(stack) - before
            parts = ", ".join(f"{role} {seconds * 1000 / operations:.2f}" for role, seconds in spent.most_common())
            print(f"{kind}: {speed:.0f} a second; {spent.total() * 1000 / operations:.2f} ms of CPU each ({parts})")
            declare(kind, "false")
    subscriber.stop()
    for kind in kinds.keys() - {"none"}:
        share = median(its / plain for its, plain in zip(rates[kind], rates["none"], strict=True))
        print(f"{kind} keeps {share:.0%} of the rate, as the median of {rounds} rounds")
    if wrong := sum(states != ["processing", "completed"] for states in subscriber.states.values()):
        raise RuntimeError(f"{wrong} operations' events were missing, repeated or out of order.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=5)
    uvloop.run(main(**vars(parser.parse_args())))
