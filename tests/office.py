"""A small organisation to test in. Everything that it does goes through the product's own functions."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

import pydantic
import time_machine
from django.contrib.auth.models import Group
from django.db import connection
from django.utils import timezone

from approvals.models import Manager
from audit.entries import COMMAND_LINE
from audit.models import Entry
from opsconsole import schedule, tasks
from opsconsole.operations import agents, tool_registry
from opsconsole.operations.control import takeover
from opsconsole.operations.gate import decisions
from opsconsole.operations.intake.propose import propose
from opsconsole.operations.models import Agent, Operation
from opsconsole.operations.proposals import read_proposal
from opsconsole.people.models import User
from opsconsole.tools import Http, Plan, Recovery, Risk, Step, Tool
from outbox.models import Destination

GROUP = "Hukuk Operasyon"
PASSWORD = "a long test password"


def step(name="charge", recovery="human", undo=None, destination="billing", **options):
    """POST /NAME, looked up at /NAME/KEY. `undo` is the recovery of POST /undo-NAME."""
    if undo:
        options["undo"] = step(f"undo-{name}", undo, destination=destination)
    options.setdefault("lookup_path", f"/{name}/{{key}}" if recovery == "lookup" else "")
    return Step(name, destination, options.pop("request", Http(f"/{name}")), Recovery(recovery), **options)


@dataclass
class Pay(Tool):
    steps: tuple = ()
    risk: str = "low"
    approvals: int = 1
    business_key: tuple = ()
    repeatable: bool = False
    last_day: object = None
    version: str = "1"
    name: str = "pay"
    description = "Pay an invoice."
    transactional = False

    class Arguments(pydantic.BaseModel, extra="forbid"):
        invoice: str
        amount: str = "10.00"

    def plan(self, call):
        return Plan(
            f"Pay {call.arguments['invoice']}",
            call.arguments,
            Risk(self.risk),
            group=GROUP,
            approvals=self.approvals,
            business_key=tuple(call.arguments[name] for name in self.business_key),
            last_day=self.last_day,
            steps=self.steps,
        )


class Office:
    minute_began = None

    def __init__(self, dispatcher):
        self.dispatcher = dispatcher
        self.group = Group.objects.create(name=GROUP)
        self.clerk = self.user("legal-clerk", member_of=[GROUP])
        self.manager = self.user("legal-manager", member_of=[GROUP], manages=[GROUP])
        self.operator = self.user("operator", roles=["operator"])
        self.agent, self.token = self.add_agent("contract-agent")

    def user(self, username, member_of=(), manages=(), roles=()):
        user = User(username=username, email=f"{username}@example.com", roles=list(roles))
        user.set_password(PASSWORD)
        user.save()
        user.groups.set(Group.objects.get_or_create(name=name)[0] for name in member_of)
        for name in manages:
            Manager.objects.create(user=user, group=Group.objects.get_or_create(name=name)[0])
        return user

    def add_agent(self, name, sponsor=None, tools=("create_task", "pay", "undo_operation"), **fields):
        agent = Agent.objects.create(name=name, sponsor=sponsor or self.clerk, tools=list(tools), **fields)
        agent.groups.add(self.group)
        return agent, agents.issue_token(agent, COMMAND_LINE)

    def destination(self, url, name="billing", **fields):
        return Destination.objects.update_or_create(name=name, defaults={"url": url, "allow_private": True, **fields})[
            0
        ]

    def offer(self, *steps, **options):
        """Offer the tool `pay` with these steps."""
        tool_registry.register(tool := Pay(steps, **options))
        return tool

    def ask(self, tool="pay", arguments=None, key=None, token=None, **body):
        """Propose, and return the whole answer. By default, a payment of a new invoice under a new key."""
        arguments = {"invoice": uuid4().hex} if arguments is None else arguments
        proposal = read_proposal(key or uuid4().hex, {"tool": tool, "arguments": arguments, **body})
        return propose(agents.authenticate(token or self.token), proposal)

    def propose(self, *args, **kwargs):
        return self.ask(*args, **kwargs).operation

    def approve(self, operation, user=None):
        return decisions.decide(operation.id, user or self.manager, operation.digest, approve=True)

    def reject(self, operation, reason="Not this year", user=None):
        return decisions.decide(operation.id, user or self.manager, operation.digest, approve=False, reason=reason)

    def resolve(self, operation, verdict, user=None, **options):
        seen = takeover.situation(fresh(operation))
        verdict = takeover.Resolution(verdict)
        return takeover.resolve(operation.id, user or self.operator, verdict, "Checked by phone", seen=seen, **options)

    def work(self, operation=None):
        """Do what a worker and beat would, until nothing is due. Returns the operation as it is then."""
        self.dispatcher.drain()
        now = timezone.now()
        if minute_passed := not self.minute_began or abs(now - self.minute_began) >= timedelta(minutes=1):
            self.minute_began = now
        run_tasks(each_minute=minute_passed)
        self.dispatcher.drain()
        return operation and fresh(operation)

    def work_for(self, operation=None, rounds=12, **duration):
        """Work now, and at even intervals through this stretch of time. The clock is back at now afterwards."""
        start = timezone.now()
        for number in range(rounds + 1):
            with time_machine.travel(start + timedelta(**duration) * number / rounds):
                self.work()
        return operation and fresh(operation)


def run_tasks(each_minute=True):
    """Run the periodic tasks here and now: the essential ones, those of each minute, and then the rest."""
    essential = {each.name for each in schedule.ESSENTIAL}
    for task in sorted(tasks.periodic, key=lambda task: (task.name not in essential, -task.seconds)):
        if each_minute or task.seconds < schedule.MINUTE:
            task.run()


def fresh(operation):
    return Operation.objects.get(pk=operation.pk)


def actions(operation):
    return list(Entry.objects.filter(operation=operation.id).order_by("position").values_list("action", flat=True))


def later(**duration):
    return time_machine.travel(timezone.now() + timedelta(**duration))


def at_once(*functions):
    """Run them in the same instant, each on a connection of its own. Returns what each returned or raised."""
    barrier = threading.Barrier(len(functions))

    def run(function):
        try:
            connection.ensure_connection()
            barrier.wait()
            return function()
        except Exception as error:
            return error
        finally:
            connection.close()

    with ThreadPoolExecutor(len(functions)) as threads:
        return list(threads.map(run, functions))
