"""What rules and caps cost an operation, end to end.

python -m benchmarks.policy [--operations 1000]
"""

import argparse

import uvloop

from benchmarks.contenders import console
from benchmarks.installation import query
from benchmarks.receiver import Receiver
from benchmarks.throughput import cpu_seconds, rate

MANY = 200
TOOL = """
[[tools]]
name = "tool_{0}"
risk = "low"
schema = {{ type = "object", properties = {{ amount = {{ type = "string" }} }} }}
steps = [{{ name = "call", destination = "billing", path = "/charges" }}]
"""
RULE = """
[[rules]]
name = "Rule {0}"
tools = ["{1}"]
conditions = [{{ argument = "amount", over = "1000000{0}" }}]
"""
CAP = '[[caps]]\nname = "Daily"\nagent = "billing-agent"\nlimit = 1000000'
STAGES = {
    "no rules": "",
    f"{MANY} more tools, a rule each": RULE.format(MANY, "pay_invoice")
    + "".join(TOOL.format(number) + RULE.format(number, f"tool_{number}") for number in range(MANY)),
    "all rules on the tool in use": "".join(RULE.format(number, "pay_invoice") for number in range(MANY)),
    "and a cap": CAP,
}


async def main(operations: int) -> None:
    async with console(receiver := Receiver()) as product:
        stack = product.stack
        for title, text in STAGES.items():
            (stack.directory / "policy.toml").write_text(text)
            stack.run("apply", "policy.toml")
            await rate(product, receiver, operations // 4, gated=False)
            before = cpu_seconds(stack)
            speed = await rate(product, receiver, operations, gated=False)
            spent = (cpu_seconds(stack) - before).total()
            print(f"{title}: {speed:.0f} a second; {spent * 1000 / operations:.2f} ms of CPU each", flush=True)
        ((used,),) = query(stack, "SELECT sum(used) FROM operations_capuse")
        print(f"The cap counted {used:.0f} of {operations + operations // 4} proposals.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=1000)
    uvloop.run(main(parser.parse_args().operations))
