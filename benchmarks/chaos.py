"""Pay invoices through the API while the receiver misbehaves and every process is killed. Count at the receiver.

A second worker's clock is three minutes ahead. At the end, a backup from halfway is restored, and the agent sends
everything again.
"""

import argparse
import asyncio
import itertools
import json
import random
import shutil
import sys
import time
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass

import uvloop

from benchmarks.installation import installed, kill, query, until
from benchmarks.load import Agent
from benchmarks.receiver import Fault, Receiver
from tests.stack import Stack, skewed_clock

VICTIMS = ("worker", "web", "valkey", "postgres")
FAULTS = {fault: 0.025 for fault in Fault if fault is not Fault.STAYS_SILENT}
AHEAD = skewed_clock(180)
BACKUP = "halfway.backup"
PASSPHRASE = {"OPSCONSOLE_BACKUP_PASSPHRASE": "for the chaos run only"}
LATE_SECONDS = 3  # past the timeout, and well within the settle window
DESTINATION = {"timeout_seconds": 1, "settle_seconds": 6, "backoff_seconds": 0.5, "breaker_reset_seconds": 1}
REPEATED = 0.1  # the share of invoices that the agent also proposes under a second key, at the same time
KILLS_AN_OUTAGE = 5
OUTAGE_SECONDS = 2
SETTLING_SECONDS = 180
AT_WORK = ("processing", "waiting", "uncertain")
GUARDS = ("unknown", "settle-window")

STORED = "SELECT count(*) FROM operations_operation"
REAPED = "SELECT count(*) FROM outbox_attempt WHERE summary LIKE 'the worker stopped%'"
FOR_PEOPLE = """
SELECT (SELECT count(*) FROM audit_entry WHERE action = 'operation.needs_human')
     + (SELECT count(*) FROM operations_operation WHERE alert <> '')
     + (SELECT count(*) FROM outbox_message WHERE dead_at IS NOT NULL)
"""


@dataclass(frozen=True)
class Harm:
    duplicates: int  # charges beyond an invoice's first
    lost: int  # invoices that were accepted and never charged
    completed_but_not_applied: int  # at the moment at which the API said so
    not_completed: int
    second_operations: int
    needed_a_person: int


@dataclass(frozen=True)
class Report:
    harm: Harm
    states: dict[str, int]
    kills: dict[str, int]
    receiver_outages: int
    receiver_faults: dict[str, int]
    calls_held_by_the_dead: int
    forgotten_by_the_restore: int
    agent_retries: int
    seconds: int


class Books:
    """What the agent was told."""

    def __init__(self, agent: Agent, receiver: Receiver, chance: random.Random) -> None:
        self.agent, self.receiver, self.chance = agent, receiver, chance
        self.operations: dict[str, set[str]] = defaultdict(set)  # by invoice
        self.states: dict[str, str] = {}  # by operation
        self.false_claims: set[str] = set()

    async def pay(self, invoice: str) -> None:
        keys = [invoice, f"{invoice}-again"] if self.chance.random() < REPEATED else [invoice]
        for operation in await asyncio.gather(*(self.agent.pay(invoice, key) for key in keys)):
            self._note(operation)

    async def follow(self) -> None:
        """Read every operation, and go on reading those at work until there is none or time is up."""
        await self.agent.each(list(self.states), self._read)
        deadline = time.monotonic() + SETTLING_SECONDS
        while time.monotonic() < deadline and (at_work := [id for id in self.states if self.states[id] in AT_WORK]):
            await asyncio.sleep(1)
            await self.agent.each(at_work, self._read)

    async def _read(self, id: str) -> None:
        self._note(await self.agent.read(id))

    def _note(self, operation: dict) -> None:
        invoice = operation["arguments"]["invoice"]
        self.operations[invoice].add(operation["id"])
        self.states[operation["id"]] = operation["state"]
        if operation["state"] == "completed" and invoice not in self.receiver.charges:
            self.false_claims.add(invoice)


async def run(operations: int, kills: int, seed: int = 1, without: str | None = None) -> Report:
    chance, receiver = random.Random(seed), Receiver(FAULTS, LATE_SECONDS, seed)
    env = {"OPSCONSOLE_PACKS": "opsconsole.legalops,benchmarks.unguarded"} if without == "unknown" else {}
    destination = DESTINATION | ({"settle_seconds": 0} if without == "settle-window" else {})
    victims = list(itertools.islice(itertools.cycle(VICTIMS), kills))
    chance.shuffle(victims)
    async with installed(receiver, env, **destination) as (stack, agent):
        books, started = Books(agent, receiver, chance), time.monotonic()
        invoices = [f"INV-{number}" for number in range(operations)]
        with stack.another_worker(AHEAD):
            outages = await _pay_and_kill(stack, books, invoices, victims)
        [(reaped,)] = query(stack, REAPED)
        [(for_people,)] = query(stack, FOR_PEOPLE)
        await asyncio.to_thread(_restore, stack)
        [(remembered,)] = query(stack, STORED)
        books.states.clear()
        with stack.another_worker(AHEAD):
            await agent.each(invoices, books.pay)
            await books.follow()
        await asyncio.sleep(LATE_SECONDS)  # a duplicate may still be on its way
        [(stored,)] = query(stack, STORED)
        harm = Harm(
            duplicates=receiver.duplicates,
            lost=len(books.operations.keys() - receiver.charges.keys()),
            completed_but_not_applied=len(books.false_claims),
            not_completed=sum(state != "completed" for state in books.states.values()),
            second_operations=max(stored, len(books.states)) - operations,
            needed_a_person=for_people + query(stack, FOR_PEOPLE)[0][0],
        )
        counts = (dict(Counter(books.states.values())), dict(Counter(victims)), outages, dict(receiver.injected))
        return Report(harm, *counts, reaped, operations - remembered, agent.retries, round(time.monotonic() - started))


async def _pay_and_kill(stack: Stack, books: Books, invoices: list[str], victims: list[str]) -> int:
    """Each kill or outage has its share of the invoices, and falls while they are sent. Returns the outages."""
    receiver, events = books.receiver, []
    for number, victim in enumerate(victims):
        events += [victim, "receiver"] if number % KILLS_AN_OUTAGE == 0 else [victim]
    async with asyncio.TaskGroup() as paying:
        for number, victim in enumerate(events):
            share = invoices[number :: len(events)]
            paying.create_task(books.agent.each(share, books.pay))
            cue = share[int(len(share) * books.chance.uniform(0.1, 0.6)) :]
            await until(lambda cue=cue: not cue or any(invoice in receiver.charges for invoice in cue))
            if number == len(events) // 2:
                await asyncio.to_thread(stack.run, "backup", BACKUP, env=PASSPHRASE)
            print(f"{number + 1}: {victim} goes down at {len(receiver.charges)} charges", file=sys.stderr)
            if victim == "receiver":
                receiver.stop()
                await asyncio.sleep(OUTAGE_SECONDS)
                await receiver.start()
            else:
                await kill(stack, victim)
    return events.count("receiver")


def _restore(stack: Stack) -> None:
    stack.stop()
    shutil.rmtree(stack.home)
    stack.run("restore", BACKUP, env=PASSPHRASE)
    stack.run("recovery", "end", "--reason", "The old installation has stopped")
    stack.start()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=52)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without", choices=GUARDS, help="take this guard out, to see the run find duplicates")
    options = parser.parse_args()
    if not 1 <= options.kills <= options.operations:
        parser.error("there must be at least one kill, and an operation for each")
    report = uvloop.run(run(**vars(options)))
    print(json.dumps(asdict(report), indent=2))
    sys.exit(any(asdict(report.harm).values()))


if __name__ == "__main__":
    main()
