import subprocess
import sys

STOPPED_WHILE_CELERY_STARTS = """
import signal
from celery.signals import celeryd_init
from opsconsole import cli
from opsconsole.launcher import roles
celeryd_init.connect(lambda **_: signal.raise_signal(signal.SIGTERM), weak=False)
cli.launch = lambda *_: roles.worker()
cli.main()
"""


def test_a_worker_that_is_stopped_while_it_starts_ends_cleanly(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSCONSOLE_HOME", str(tmp_path))
    done = subprocess.run(
        [sys.executable, "-c", STOPPED_WHILE_CELERY_STARTS, "worker"], capture_output=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, b"")
