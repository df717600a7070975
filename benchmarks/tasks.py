"""The contracts pack's own job, end to end: a proposal, a manager's approval, a task and its mail.

python -m benchmarks.tasks [--contracts 1000]
"""

import argparse
import json
import time
from datetime import UTC, datetime, timedelta

import uvloop

from benchmarks.contenders import Console, console
from benchmarks.installation import query, until
from benchmarks.receiver import Receiver
from benchmarks.throughput import cpu_seconds
from tests.mailserver import MailServer

WARM_UP = 50
AGENT = """
[[agents]]
name = "billing-agent"
sponsor = "finance-clerk"
tools = ["create_task"]
groups = ["Finance"]
rate_per_minute = 1000000
"""


def set_up(product: Console, contracts: int) -> None:
    stack, today = product.stack, datetime.now(UTC).date()
    (stack.directory / "agent.toml").write_text(AGENT)
    stack.run("apply", "agent.toml")
    rows = (f"SZL-{n},{today + timedelta(200 + n % 300)},1 year,90 days,It renews each year." for n in range(contracts))
    (stack.directory / "register.csv").write_text(
        "\n".join(["number,end_date,renewal_term,notice_period,clause", *rows])
    )
    stack.run("import_contracts", "register.csv", "--group", "Finance")


async def create(product: Console, mail: MailServer, numbers: range) -> None:
    async def propose_and_approve(number: int) -> None:
        arguments = {"contract": f"SZL-{number}", "title": "Decide", "group": "Finance", "excerpt": "renews each year"}
        body = json.dumps({"tool": "create_task", "arguments": arguments})
        await product.approve(await product.client.ask("POST", "/operations", f"Idempotency-Key: {number}\r\n", body))

    def mailed() -> int:
        return sum(b"Subject: New task" in each.raw for each in mail.messages)

    await product.client.each(numbers, propose_and_approve)
    await until(lambda: mailed() >= numbers.stop, every=0.02)
    if mailed() != numbers.stop or query(product.stack, "SELECT count(*) FROM legalops_task") != [(numbers.stop,)]:
        raise RuntimeError("There is not exactly one task and one mail for each contract.")


async def main(mail: MailServer, contracts: int) -> None:
    async with console(Receiver(), {"EMAIL_URL": mail.url}) as product:
        set_up(product, WARM_UP + contracts)
        await create(product, mail, range(WARM_UP))
        before, started = cpu_seconds(product.stack), time.perf_counter()
        await create(product, mail, range(WARM_UP, WARM_UP + contracts))
        seconds, spent = time.perf_counter() - started, cpu_seconds(product.stack) - before
    parts = ", ".join(f"{role} {each * 1000 / contracts:.2f}" for role, each in spent.most_common())
    print(f"{contracts / seconds:.0f} tasks a second; {spent.total() * 1000 / contracts:.2f} ms of CPU each ({parts})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contracts", type=int, default=1000)
    with MailServer() as server:
        uvloop.run(main(server, parser.parse_args().contracts))
