"""Each window in which a worker can die or stall, judged by what the receiver got."""

import secrets
import select
import threading

import pytest
from django.db import connection, transaction
from django.utils import timezone

from opsconsole.launcher.locks import wait_until
from opsconsole.operations.control import takeover
from opsconsole.operations.models import Operation
from opsconsole.operations.steps import sender
from opsconsole.store import rows
from outbox import dispatcher, messages
from outbox.models import Attempt, Message, Pulse
from tests.dispatcher import Dispatcher
from tests.office import at_once, fresh, later, run_tasks, step
from tests.operations.ready import ready
from tests.receiver import hang

pytestmark = pytest.mark.usefixtures("billing")


@pytest.fixture
def stalled(office, receiver):
    """Starts a second worker on the operation's call and leaves it unsettled. Its `drain` lets it go on."""
    worker = Dispatcher()

    def stall(recovery):
        office.offer(step(recovery=recovery))
        operation = office.propose()
        worker.turn()
        assert wait_until(lambda: receiver.effects, 5)
        return operation, worker

    yield stall
    worker.close()


def test_a_worker_that_died_before_sending_leaves_an_unknown_that_a_look_up_settles(office, receiver):
    office.offer(step(recovery="lookup"))
    office.work(office.propose())
    operation = office.propose()
    messages.claim({"billing": 1}, timezone.now())
    assert office.work_for(operation, seconds=19, rounds=2).state == "processing"
    assert office.work_for(operation, seconds=60, rounds=4).state == "uncertain"
    assert office.work_for(operation, seconds=300).state == "completed"
    assert len(receiver.effects) == 2


def test_a_stalled_workers_call_is_not_sent_again_and_its_late_answer_settles_it(office, receiver, stalled):
    operation, worker = stalled("human")
    with later(seconds=25):
        assert office.work(operation).state == "needs_human"
        worker.drain()
    assert (fresh(operation).state, len(receiver.requests)) == ("completed", 1)
    assert sorted(Attempt.objects.values_list("outcome", "late")) == [("applied", True), ("unknown", False)]


def test_a_late_success_cancels_a_pending_resend(office, receiver, stalled):
    operation, worker = stalled("resend")
    with later(seconds=25):
        run_tasks()
        assert fresh(operation).state == "uncertain"
        worker.drain()
    assert (office.work_for(operation, minutes=5).state, len(receiver.requests)) == ("completed", 1)


def test_a_late_success_after_a_resend_alerts_a_person(office, receiver, stalled):
    operation, worker = stalled("human")
    with later(seconds=25):
        office.work(office.resolve(office.work(operation), "send_again"))
        worker.drain()
    assert (fresh(operation).alert, list(takeover.queue())) == ("charge", [operation])
    office.resolve(operation, "seen")
    assert not takeover.queue()


def test_a_call_that_would_not_fit_in_its_lease_is_not_started(office, receiver, monkeypatch):
    office.offer(step())
    operation = office.propose()
    [message] = messages.claim({"billing": 1}, timezone.now())
    with later(seconds=11), monkeypatch.context() as patch:
        patch.setattr(messages, "claim", lambda room, now, waiting=[message]: [waiting.pop()] if waiting else [])
        office.dispatcher.drain()
        assert not receiver.requests and Message.objects.get().lease_until is None
    with later(seconds=12):
        assert office.work(operation).state == "completed"


def test_workers_woken_together_send_each_message_once(office, receiver):
    office.offer(step())
    for _ in range(60):
        office.propose()
    workers = [Dispatcher() for _ in range(4)]
    assert at_once(*(worker.drain for worker in workers)) == [None] * 4
    for worker in workers:
        worker.close()
    assert len(receiver.effects) == len({effect.key for effect in receiver.effects}) == 60


def test_nothing_is_sent_for_a_transaction_that_rolls_back(office, receiver):
    ready(office.offer(step()))
    with transaction.atomic():
        office.propose()
        at_once(office.dispatcher.drain)
        transaction.set_rollback(True)
    office.work()
    assert not receiver.requests


def test_a_message_that_commits_after_a_later_one_is_still_delivered(office, receiver):
    ready(office.offer(step()))
    with transaction.atomic():
        office.propose()
        at_once(lambda: office.work(office.propose()))
        assert len(receiver.effects) == 1
    office.work()
    assert len(receiver.effects) == 2


def test_one_bad_row_does_not_fail_its_batch_and_is_never_sent_again_blindly(office, receiver, monkeypatch):
    tool = office.offer(step())
    bad, *good = [office.propose() for _ in range(5)]

    def step_ended(run, step, applied):
        if run.operation == bad.id:
            raise RuntimeError

    monkeypatch.setattr(tool, "step_ended", step_ended)
    office.work()
    assert {fresh(each).state for each in good} == {"completed"}
    [letter] = takeover.dead_letters()
    takeover.resolve_dead_letter(letter.id, office.operator, "The tool is mended", retry=True)
    assert office.work_for(bad, minutes=1).state == "needs_human"
    assert len(receiver.effects) == 5


def test_one_row_that_cannot_be_prepared_goes_to_a_person_alone(office, receiver, monkeypatch):
    office.offer(step())
    bad, good = office.propose(), office.propose()
    call = sender.StepTopic.call
    monkeypatch.setattr(sender.StepTopic, "call", lambda self, each: call(self, each) if each == good else 1 / 0)
    assert (office.work(bad).state, fresh(good).state) == ("needs_human", "completed")


def test_an_answer_survives_the_loss_of_the_database_connection(office, receiver, stalled):
    operation, worker = stalled("human")
    connection.connection.close()
    worker.drain()
    assert fresh(operation).state == "completed"


def stand_still(setting):
    rows.execute("SELECT set_config(%s, '1ms', true)", [setting])
    assert select.select([connection.connection], [], [], 30)[0]  # the server's last words


@pytest.mark.parametrize(
    "fault",
    [
        lambda: rows.execute("SET transaction_read_only = on"),
        lambda: stand_still("idle_in_transaction_session_timeout"),
        lambda: stand_still("transaction_timeout"),
        lambda: rows.execute("DO $$ BEGIN RAISE deadlock_detected; END $$"),
    ],
    ids=["read-only", "idle", "too long", "deadlock"],
)
def test_an_answer_survives_a_fault_of_the_database_while_it_is_recorded(office, receiver, stalled, monkeypatch, fault):
    operation, worker = stalled("human")
    with monkeypatch.context() as patch, pytest.raises(dispatcher.settlement.PASSING):
        patch.setattr(dispatcher.settlement, "followers", [lambda *_: fault()])
        worker.drain()
    worker.drain()
    assert (fresh(operation).state, len(receiver.requests)) == ("completed", 1)


def test_a_value_too_long_for_its_index_does_not_stop_the_worker(office, receiver, monkeypatch):
    tool = office.offer(step())
    bad, good = office.propose(), office.propose()

    def step_ended(run, step, applied):
        if run.operation == bad.id:
            Pulse.objects.create(duty=secrets.token_hex(3000), at=timezone.now())

    monkeypatch.setattr(tool, "step_ended", step_ended)
    assert office.work(good).state == "completed"
    assert takeover.dead_letters().get().subject == bad.id


def test_a_stopping_worker_finishes_its_calls_and_starts_no_more(office, receiver):
    office.offer(step())
    receiver.script("/charge", hang(released := threading.Event(), apply=True))
    first, worker = office.propose(), Dispatcher()
    running = threading.Thread(target=at_once, args=[worker.run])
    running.start()
    assert wait_until(lambda: receiver.requests, 5)
    worker.stop()
    office.propose()
    released.set()
    running.join()
    assert list(Operation.objects.filter(state="completed")) == [first]
