import os
import signal
import subprocess

import psutil
import pytest

from opsconsole.launcher import children
from opsconsole.launcher.children import Child, is_running, stop
from opsconsole.launcher.home import open_home
from opsconsole.launcher.locks import wait_until


@pytest.fixture
def child(tmp_path):
    child = Child(open_home(tmp_path), "sleeper", stop_seconds=0.2)
    yield child
    child.kill()


def start_with_a_child_of_its_own(child, script="sleep 60 & wait"):
    child.start(["sh", "-c", script])
    parent = psutil.Process(child.pid())
    assert wait_until(parent.children, 30)
    return parent.pid, parent.children()[0].pid


def test_a_child_that_ignores_the_request_to_stop_is_killed_with_its_own_children(child):
    pids = start_with_a_child_of_its_own(child, "trap '' TERM; sleep 60 & wait")
    stop([child])
    assert wait_until(lambda: not any(map(is_running, pids)), 30)


def test_what_a_killed_child_left_behind_is_ended_before_its_successor_starts(child):
    parent, orphan = start_with_a_child_of_its_own(child)
    os.kill(parent, signal.SIGKILL)
    assert wait_until(lambda: child.pid() is None, 30)
    assert is_running(orphan)

    child.start(["sleep", "60"])

    assert child.pid() not in (None, parent)
    assert wait_until(lambda: not is_running(orphan), 30)


def test_a_stranger_who_got_the_recorded_pid_is_left_alone(child):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as stranger:
        child.pid_file.write_text(f"{stranger.pid}\n")
        assert child.pid() is None
        stop([child])
        assert stranger.poll() is None
        stranger.kill()


def test_a_failure_quotes_the_last_line_of_the_log(child):
    child.start(["sh", "-c", "echo starting; echo no room >&2"])
    assert wait_until(lambda: child.pid() is None, 30)
    assert str(child.failure()) == f"sleeper did not start: no room (see {child.log})"


def test_a_long_log_is_set_aside(child, monkeypatch):
    monkeypatch.setattr(children, "MAX_LOG_BYTES", 3)
    child.log.write_text("long")
    child.rotate_log()
    assert (child.log.read_text(), child.log.with_name("sleeper.log.1").read_text()) == ("", "long")
