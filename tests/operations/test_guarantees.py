"""Agents, people, workers and a receiver that does not deduplicate, doing what they can in any order.

GUARANTEE_EXAMPLES=500 searches further.
"""

import os
import socket
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import IntegrityError, connection
from hypothesis import HealthCheck, Phase, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from approvals.models import Approval
from audit.entries import COMMAND_LINE
from audit.models import Entry
from opsconsole.launcher.locks import wait_until
from opsconsole.operations import agents, pauses
from opsconsole.operations.control import cancellation, corrections, restore_mode, takeover
from opsconsole.operations.gate import decisions
from opsconsole.operations.intake.propose import batcher, propose
from opsconsole.operations.journal import lost_calls
from opsconsole.operations.models import Operation, Pause
from opsconsole.operations.progress import undo_leg
from opsconsole.operations.proposals import read_proposal
from opsconsole.operations.states import UNDER_WAY, WITHOUT_EFFECT, State
from opsconsole.operations.steps import calls
from opsconsole.store import cache, clock
from opsconsole.tools import Conflict, Http, NotFound, Recovery, Step
from outbox import messages
from outbox.models import Attempt, Message
from tests.backup.copy import Backup
from tests.conftest import delete_everything
from tests.dispatcher import Dispatcher
from tests.office import GROUP, Office, fresh
from tests.receiver import Receiver, answer, drop

STEPS = ("reserve", "charge")
TOOLS = {f"{risk}_{recovery}": (risk, recovery) for recovery in ("lookup", "human") for risk in ("low", "high")}
SETTLE = timedelta(seconds=120)
FAULTS = {
    "none": answer(200),
    "applies and drops": drop(apply=True),
    "drops": drop(apply=False),
    "applies and answers 500": answer(500, apply=True),
    "applies and answers 503": answer(503, headers={"Retry-After": "5"}, apply=True),
    "errs inside 200": answer(200, body={"ok": False, "error": "ledger_locked"}, apply=False),
    "asks for patience": answer(429, headers={"Retry-After": "5"}),
    "forbids": answer(403),
    "refuses": answer(422),
}

tools = st.sampled_from(list(TOOLS))
faults = st.lists(st.sampled_from([*FAULTS, "applies late"]), min_size=3, max_size=5)
# Rules pick by number and have no preconditions, so that what is drawn never depends on how threads were scheduled.
picks = st.integers(0, 9)
ways_back = st.sampled_from(["restore", "fail_over"])
skews = st.sampled_from([180, 0, -180])


def leg(name, recovery, undo=None):
    request = Http(f"/{{arguments.invoice}}/{name}")
    lookup_path = f"/{name}/{{key}}" if recovery == "lookup" else ""
    return Step(name, "billing", request, Recovery(recovery), lookup_path=lookup_path, undo=undo)


def pick(number, among):
    """A list of one of them, or of none."""
    among = list(among)
    return among and [among[number % len(among)]]


def operations(**conditions):
    return Operation.objects.filter(**conditions).order_by("title", "created_at")


@contextmanager
def refusing_writes(table):
    with connection.cursor() as cursor:
        cursor.execute(f"ALTER TABLE {table} ADD CONSTRAINT broken CHECK (false) NOT VALID")
        try:
            with suppress(IntegrityError):
                yield
        finally:
            cursor.execute(f"ALTER TABLE {table} DROP CONSTRAINT broken")


class World(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        delete_everything()
        cache.refresh()
        self.cleanup = ExitStack()
        self.clock = self.cleanup.enter_context(time_machine.travel(datetime(2030, 3, 4, tzinfo=UTC), tick=False))
        self.skew = 0  # how far the process's clock is ahead of the database's
        patch = self.cleanup.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(clock, "timestamp", lambda: time.time() - self.skew)
        patch.setenv("OPSCONSOLE_JOURNAL", self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.receiver = self.cleanup.enter_context(Receiver())
        self.office = office = Office(self.worker())
        self.approver = office.user("finance-manager", manages=[GROUP])
        _, office.token = office.add_agent("payer", tools=[*TOOLS, "undo_operation"])
        office.destination(self.receiver.url, settle_seconds=SETTLE.seconds, max_attempts=3, breaker_failures=4)
        for name, (risk, recovery) in TOOLS.items():
            steps = [leg(step, recovery, undo=leg(f"undo-{step}", recovery)) for step in STEPS]
            office.offer(*steps, name=name, risk=risk, business_key=("invoice",))
        self.proposals = []  # tool, arguments, key and the operation that answered, unless that is forgotten
        self.running = []  # calls that the receiver has yet to apply: when each arrived, its key, and how to apply it
        self.stalled = []
        self.history = set()
        self.keys = {}  # of each step there has been: its title and name, and its undo's key

    def worker(self):
        worker = Dispatcher()
        self.cleanup.callback(worker.close)
        return worker

    def send(self, asked):
        """As threads that arrive at once do: together, and then one by one those that could not share a commit."""
        caller = agents.authenticate(self.office.token)
        proposals = [read_proposal(key, {"tool": tool, "arguments": arguments}) for tool, arguments, key in asked]
        answers = batcher.share([(caller, each) for each in proposals])
        return [
            (answer or propose(agents.authenticate(self.office.token), proposal)).operation.id
            for proposal, answer in zip(proposals, answers, strict=True)
        ]

    def ask(self, *wanted):
        asked = [(*each, f"key-{number}") for number, each in enumerate(wanted, len(self.proposals))]
        self.proposals += [(*each, id) for each, id in zip(asked, self.send(asked), strict=True)]

    def applies_late(self, call):
        self.running.append((clock.now(), call.seen.key, call.apply))
        call.close_connection = True

    def applied(self, operation, leg):
        return calls.key_of(operation, leg) in {effect.key for effect in self.receiver.effects}

    def happened(self, operation, leg):
        """As an operator would answer: not so for a step whose undo the database has forgotten."""
        forgot_undo = undo_leg(leg) not in operation.progress.legs and self.applied(operation, undo_leg(leg))
        return self.applied(operation, leg) and not forgot_undo

    def stands_under_another_key(self, operation):
        """A forgotten operation has carried out the current step, which the operator finds at the receiver."""
        return (operation.tool, operation.title, operation.progress.current) in {
            self.keys[key][0] for key in self.standing_keys()
        }

    def standing_keys(self):
        """Of the steps that have taken effect, or are about to, and have not been undone."""
        order = [effect.key for effect in self.receiver.effects] + [key for _, key, _ in self.running]
        return {key for key, (_, undo) in self.keys.items() if key in order and undo not in order[order.index(key) :]}

    def standing(self, operation):
        return [step for step in STEPS if calls.key_of(operation, step) in self.standing_keys()]

    @initialize(proven=st.sampled_from([True, True, True, False]), tool=tools, faults=faults, skew=skews, how=ways_back)
    def begin(self, proven, tool, faults, skew, how):
        """Start with faults lying in wait, so that even a short run has something to get wrong."""
        self.last_way_back = how
        if proven:
            self.propose("low_lookup", [], then_work=True)
        self.back_up()
        for fault in ("applies late", "applies and drops", "drops"):
            self.propose("low_lookup", [fault, *faults], then_work=False)
        for fault in ("applies late", "none"):
            self.propose(tool, [fault, *faults], then_work=False)
        for fault in ("applies and answers 503", "errs inside 200"):
            self.propose("low_human", [fault], then_work=False)
        self.clock_goes_wrong(skew)

    # Agents

    @rule(tool=tools, faults=faults, then_work=st.booleans(), company=st.sampled_from(["none", "other", "twin"]))
    def propose(self, tool, faults, then_work, company="none"):
        invoice = f"invoice-{len(self.proposals):02}"
        self.receiver.script(f"/{invoice}/", *(FAULTS.get(name, self.applies_late) for name in faults))
        others = {"none": [], "other": [f"{invoice}-b"], "twin": [invoice]}[company]
        self.ask(*((tool, {"invoice": each}) for each in (invoice, *others)))
        if then_work:
            self.decide(0, approve=True)
            self.office.work()

    @rule(number=picks, same_key=st.booleans())
    def repeat(self, number, same_key):
        for tool, arguments, key, id in pick(number, self.proposals):
            if same_key:
                [answered] = self.send([(tool, arguments, key)])
                assert answered == id or not id
            else:
                self.ask((tool, arguments))

    @rule(number=picks)
    def cancel(self, number):
        for operation in pick(number, operations(ended_at=None)):
            with suppress(Conflict):
                cancellation.cancel(operation.id, self.office.clerk.actor)

    @rule(number=picks)
    def ask_to_undo(self, number):
        for operation in pick(number, operations(state=State.COMPLETED, undoes=None)):
            with suppress(Conflict):  # an operator has yet to say what became of it
                self.office.propose("undo_operation", {"operation": str(operation.id), "reason": "Paid in error"})

    # People

    @rule(number=picks, approve=st.sampled_from([True, True, True, False]), company=st.lists(picks, max_size=2))
    def decide(self, number, approve, company=()):
        """In one batch, so the same operation can be decided twice at once."""
        waiting = operations(id__in=Approval.objects.filter(state=Approval.State.OPEN).values("subject"))
        chosen = [each for number in (number, *company) for each in pick(number, waiting)]
        verdicts = [
            decisions.DecisionRequest(each.id, self.approver, each.digest, approve, "Checked") for each in chosen
        ]
        for operation, decided in zip(chosen, decisions.batcher.share(verdicts), strict=True):
            if not decided:
                with suppress(Conflict, NotFound):
                    (self.office.approve if approve else self.office.reject)(operation, user=self.approver)

    @rule(number=picks, choice=st.sampled_from(["truth", "truth", "compensate", "abandon"]))
    def take_over(self, number, choice):
        for operation in pick(number, takeover.queue().order_by("title") or operations(state__in=UNDER_WAY)):
            self.answer_for(operation, choice)

    def answer_for(self, operation, choice):
        """To say what happened, the operator waits for the receiver to finish what it has, and tells the truth."""
        if operation.alert and corrections.correctable(operation):
            self.put_right(operation)
            operation, choice = fresh(operation), "seen"
        elif operation.alert:
            choice = "seen"
        elif choice == "truth":
            self.receiver_catches_up()
            choice = "happened" if self.happened(operation, operation.progress.current) else "send_again"
            if choice == "send_again" and self.stands_under_another_key(operation):
                choice = "abandon"
        if choice in takeover.resolutions_for(operation):
            with suppress(Conflict):  # a call is under way
                self.office.resolve(operation, choice)

    def put_right(self, operation):
        self.receiver_catches_up()
        for about in corrections.choices(operation):
            if operation.undoes_id:
                applied = not self.standing(operation.undoes)
            elif about == corrections.EVERY_STEP:
                continue
            else:
                applied = self.happened(operation, about)
            with suppress(Conflict):  # another undo is under way
                self.office.resolve(operation, "took_effect" if applied else "no_effect", about=about)

    @rule(scope=st.sampled_from([("everything", ""), ("destination", "billing"), ("tool", "low_lookup")]))
    def pause_or_resume(self, scope):
        if not self.resume():
            pauses.pause(self.office.operator, *scope, "Month end")

    def resume(self):
        return [pauses.resume(self.office.operator, each.scope, each.name) for each in Pause.objects.all()]

    # Workers and the database

    @rule()
    def worker_dies_before_sending(self):
        messages.claim({"billing": 10}, clock.now())

    @rule()
    def worker_stalls_after_sending(self):
        """It is as good as dead unless it wakes."""
        self.stalled.append(worker := self.worker())
        worker.turn()
        assert wait_until(lambda: len(worker._ended) == worker._in_flight.total(), 30)
        worker.stop()

    @rule()
    def stalled_worker_wakes(self):
        if self.stalled:
            self.stalled.pop().drain()

    @rule(table=st.sampled_from([Entry, Message]), action=st.sampled_from(["propose", "decide", "cancel", "work"]))
    def a_write_fails(self, table, action):
        with refusing_writes((Entry if action == "work" else table)._meta.db_table):
            match action:
                case "propose":
                    self.propose("low_human", [], then_work=False)
                case "decide":
                    self.decide(0, approve=True)
                case "cancel":
                    self.cancel(0)
                case "work":
                    self.office.work()
        if action == "work":
            self.office.work()  # the calls that were under way

    @rule()
    def back_up(self):
        self.backup, self.backed_up = Backup(), len(self.proposals)

    @rule(how=ways_back, then_end=st.booleans())
    def database_goes_back(self, how, then_end):
        """The agent then sends again what it had sent since, as it would to learn what became of it."""
        self.remember_keys()
        if how == "restore":  # the old installation has stopped
            self.stalled.clear()
        getattr(self.backup, how)()
        cache.refresh()
        self.history = set()
        if then_end:
            self.recovery_ends()
        lost = [(tool, arguments, key) for tool, arguments, key, _ in self.proposals[self.backed_up :]]
        self.proposals[self.backed_up :] = [(*each, None) for each in lost]
        self.send(lost)

    @rule()
    def recovery_ends(self):
        cache.refresh()
        if lost_calls.current_restore():
            restore_mode.end(COMMAND_LINE, "Checked")

    @rule(seconds=skews)
    def clock_goes_wrong(self, seconds):
        self.clock.shift(seconds - self.skew)
        self.skew = seconds

    @rule(seconds=st.sampled_from([0, 6, 25]))
    def moments_pass(self, seconds):
        self.pass_time(seconds)

    @rule(seconds=st.sampled_from([25, 70, 130, 4000]))
    def time_passes(self, seconds):
        self.pass_time(seconds)
        self.pass_time(25)

    def pass_time(self, seconds):
        self.clock.shift(seconds)
        self.receiver_catches_up(with_calls_before=clock.now() - SETTLE)  # the promise behind settle_seconds
        self.office.work()

    # The receiver

    def receiver_catches_up(self, with_calls_before=None):
        for call in list(self.running):
            arrived, _, apply = call
            if not with_calls_before or arrived <= with_calls_before:
                self.running.remove(call)
                apply()

    @rule(seconds=st.sampled_from([6, 130]))
    def receiver_is_down_for(self, seconds):
        self.receiver.stop()
        with socket.socket() as placeholder:  # refuses connections, and keeps the port ours
            placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            placeholder.bind(("127.0.0.1", self.receiver.port))
            self.pass_time(0)
            self.pass_time(seconds)
        self.receiver.start()

    # What must hold after every rule

    @invariant()
    def guarantees_hold(self):
        everything = list(operations())
        self.remember_keys()
        self.one_intention_has_at_most_one_effect()
        self.an_outcome_is_never_guessed(everything)
        self.changes_commit_with_their_entries_and_messages(everything)
        self.nothing_accepted_is_lost(everything)
        self.history_only_grows()

    def remember_keys(self):
        for each in operations(undoes=None):
            for step in STEPS:
                self.keys[calls.key_of(each, step)] = (each.tool, each.title, step), calls.key_of(each, undo_leg(step))

    def one_intention_has_at_most_one_effect(self):
        keys = Counter([effect.key for effect in self.receiver.effects] + [key for _, key, _ in self.running])
        assert set(keys.values()) <= {1}, "G1: a step took effect twice"
        standing = Counter(self.keys[key][0] for key in self.standing_keys())
        assert set(standing.values()) <= {1}, "G1: two operations carry out one intention"

    def an_outcome_is_never_guessed(self, everything):
        for operation in everything:
            if operation.alert:  # it says that its record is in doubt
                continue
            if operation.state == State.COMPLETED and operation.undoes_id:
                assert fresh(operation.undoes).state == State.COMPENSATED, "G5: an undo completed too soon"
            elif operation.state == State.COMPLETED:
                assert self.standing(operation) == list(STEPS), "G5: completed, but an effect is missing"
            elif operation.state in (*WITHOUT_EFFECT, State.COMPENSATED):
                assert not self.standing(operation), f"G5: {operation.state}, but an effect stands"

    def changes_commit_with_their_entries_and_messages(self, everything):
        entries = list(Entry.objects.exclude(operation=None).order_by("position").values_list("operation", "action"))
        assert Counter(id for id, _ in entries) == {each.id: each.entries for each in everything}, "G3: entries"
        audited = {id: action.partition(".")[2] for id, action in entries if action.startswith("operation.")}
        for operation in everything:
            assert audited.get(operation.id, State.AWAITING_APPROVAL) == operation.state, "G3: a move has no entry"
        expected = {each.id: each.progress.message for each in everything if each.progress.message}
        assert dict(Message.objects.exclude(subject=None).values_list("subject", "id")) == expected, "G3: messages"

    def nothing_accepted_is_lost(self, everything):
        assert {id for *_, id in self.proposals if id} <= {each.id for each in everything}, "G4: an operation is gone"
        for operation in everything:
            if operation.ended_at or operation.state == State.NEEDS_HUMAN:
                assert not operation.progress.message, "G1: a call is pending for what has stopped"
            elif operation.progress.started and not operation.undoes_id:
                assert operation.progress.message, "G4: nothing will move it on"

    def history_only_grows(self):
        history = {
            *Entry.objects.values_list("id", "leaf", "details"),
            *Attempt.objects.values_list("id", "outcome", "summary"),
            *Operation.objects.values_list("id"),
        }
        assert history >= self.history, "G6: history was changed"
        self.history = history

    def teardown(self):
        with self.cleanup:
            if not sys.exception():
                self.everything_ends_once_the_faults_stop()
                self.database_goes_back(self.last_way_back, then_end=True)  # when there is most to forget
                self.everything_ends_once_the_faults_stop()

    def everything_ends_once_the_faults_stop(self):
        self.recovery_ends()
        self.resume()
        for _ in range(20):
            if not operations(ended_at=None):
                return
            for seconds in (70, 70):
                self.pass_time(seconds)
            for letter in takeover.dead_letters():
                takeover.resolve_dead_letter(letter.id, self.office.operator, "The database is mended", retry=True)
            for operation in takeover.queue().filter(state=State.NEEDS_HUMAN):
                assert operation.reason, "G4: it does not say why it needs a person"
                self.answer_for(operation, "truth")
            for _ in Approval.objects.filter(state=Approval.State.OPEN):
                self.decide(0, approve=True)
            self.guarantees_hold()
        assert not list(operations(ended_at=None).values_list("state", "reason")), "G4: these never end"


def test_the_guarantees_hold_whatever_happens_in_whatever_order(office):
    search = settings(
        max_examples=int(os.environ.get("GUARANTEE_EXAMPLES", 8)),
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],  # shrinking would take minutes, and a run is short enough to read
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(World, settings=search)


def test_a_payment_that_was_undone_forgotten_made_again_and_forgotten_again_stands_once(office):
    world = World()
    with world.cleanup:
        world.back_up()
        world.propose("low_lookup", ["none", "refuses"], then_work=True)
        for how in ("fail_over", "restore"):
            world.database_goes_back(how, then_end=True)
            world.everything_ends_once_the_faults_stop()
        paths = [effect.path.rpartition("/")[2] for effect in world.receiver.effects]
        assert paths == ["reserve", "undo-reserve", "reserve", "charge"]
