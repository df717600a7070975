"""The chaos and recovery benchmarks at a small size. What counts is what the receiver was charged."""

import pytest
import uvloop

from benchmarks import chaos, recovery


def test_every_invoice_is_charged_once_while_each_process_is_killed_and_the_receiver_misbehaves():
    report = uvloop.run(chaos.run(operations=300, kills=4))

    assert report.harm == chaos.Harm(0, 0, 0, 0, 0, 0), report
    assert report.states == {"completed": 300}
    assert report.kills.keys() == set(chaos.VICTIMS)
    assert report.receiver_faults.keys() == chaos.FAULTS.keys()
    assert report.receiver_outages
    assert report.forgotten_by_the_restore


@pytest.mark.slow
@pytest.mark.parametrize("guard", chaos.GUARDS)
def test_the_run_finds_duplicates_when_a_guard_is_taken_out(guard):
    assert uvloop.run(chaos.run(operations=1000, kills=4, without=guard)).harm.duplicates > 0


@pytest.mark.slow
def test_calls_that_a_killed_worker_held_are_completed_and_not_sent_again():
    assert uvloop.run(recovery.pickup())["duplicates"] == 0


@pytest.mark.slow
def test_a_new_worker_drains_a_backlog():
    assert uvloop.run(recovery.drain(500))["duplicates"] == 0
