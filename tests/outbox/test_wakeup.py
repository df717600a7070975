"""The broker only makes work start sooner. The acceptance tests freeze and empty a real one."""

import threading

import pytest
from redis import Redis

from opsconsole.launcher.locks import wait_until
from opsconsole.launcher.ports import LOOPBACK, free_port
from outbox import wakeup
from outbox.dispatcher import Dispatcher
from tests.office import at_once, fresh, step

pytestmark = pytest.mark.usefixtures("billing")


@pytest.fixture
def workers(office):
    """Two running workers that no broker reaches."""
    workers = [Dispatcher(), Dispatcher()]
    running = threading.Thread(target=at_once, args=[each.run for each in workers])
    running.start()
    yield workers
    for each in workers:
        each.stop()
    running.join()


def test_an_approval_is_carried_out_while_the_broker_refuses_every_wake_up(office, receiver, workers, monkeypatch):
    tried = threading.Event()

    def nobody_there():
        tried.set()
        return Redis(LOOPBACK, free_port())

    monkeypatch.setattr(wakeup, "_connect", nobody_there)
    office.offer(step(), risk="medium")
    operation = office.approve(office.propose())
    assert tried.wait(30) and wait_until(lambda: fresh(operation).state == "completed", 30)
    assert len(receiver.effects) == 1


def test_a_wake_up_that_is_delivered_again_and_again_to_two_workers_makes_one_effect(office, receiver, workers):
    def redeliver():
        for each in workers:
            each.wake()
        return fresh(operation).state == "completed"

    office.offer(step())
    operation = office.propose()
    assert wait_until(redeliver, 30)
    office.work()
    assert len(receiver.requests) == 1


def test_a_proposal_wakes_those_who_listen(office):
    woken = threading.Semaphore(0)
    threading.Thread(target=wakeup.listen, args=[woken.release], daemon=True).start()
    assert woken.acquire(timeout=30)  # by the subscription itself, for what it missed before
    office.offer(step())
    office.propose()
    assert woken.acquire(timeout=30)
