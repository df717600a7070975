"""A long-running process of a home, which any opsconsole process can find and stop, whoever started it.

The child inherits a lock on its pid file and hands it down to its own children. So the number in that file is believed
only while one of them lives, and a successor never starts beside what is left of them.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

import opsconsole
from opsconsole.launcher import LaunchError
from opsconsole.launcher.home import Home
from opsconsole.launcher.locks import is_held, locked, wait_until

MAX_LOG_BYTES = 20_000_000


@dataclass(frozen=True)
class Child:
    home: Home
    name: str
    stop_signal: signal.Signals = signal.SIGTERM
    stop_seconds: float = 10

    @property
    def pid_file(self) -> Path:
        return self.home.run / f"{self.name}.pid"

    @property
    def log(self) -> Path:
        return self.home.logs / f"{self.name}.log"

    def pid(self) -> int | None:
        """The id of its main process, while that runs."""
        pid = self._group()
        return pid if pid and is_running(pid) else None

    def start(self, command: Sequence[str | Path], **options: Any) -> None:
        """Start it with `subprocess.Popen`'s options, in its own session, away from the terminal's signals."""
        self.kill()
        with locked(self.pid_file) as lock, self.log.open("ab") as log:
            os.ftruncate(lock, 0)
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                pass_fds=[lock],
                preexec_fn=lambda: os.write(lock, b"%d\n" % os.getpid()),  # the child writes it: we may be killed
                **{"cwd": self.home.run, "stdout": log, "stderr": log, **options},
            )
        threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie

    def kill(self) -> None:
        if group := self._group():
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        if not wait_until(lambda: not is_held(self.pid_file) and not (group and is_running(group)), 10):
            raise LaunchError(f"Processes of an earlier {self.name} still hold {self.pid_file}.")

    def failure(self) -> LaunchError:
        return LaunchError(f"{self.name} did not start: {last_line(self.log.read_bytes())} (see {self.log})")

    def rotate_log(self) -> None:
        with suppress(FileNotFoundError):
            if self.log.stat().st_size > MAX_LOG_BYTES:
                shutil.copy(self.log, self.log.with_suffix(".log.1"))  # not a rename: the child keeps the file open
                os.truncate(self.log, 0)

    def _group(self) -> int | None:
        recorded = self.pid_file.read_text() if is_held(self.pid_file) else ""
        return int(recorded) if recorded else None


def stop(children: Sequence[Child]) -> None:
    """Ask them all at once, and kill what is left of each when its time is up."""
    for child in children:
        if pid := child.pid():
            with suppress(ProcessLookupError):
                os.kill(pid, child.stop_signal)
    for child in children:
        wait_until(lambda: not child.pid(), child.stop_seconds)  # noqa: B023 (called at once)
        child.kill()


def python(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-u", "-m", module, *arguments]


def child_environment() -> dict[str, str]:
    """The environment in which children run this copy of the code, even if it is not installed."""
    code = Path(opsconsole.__file__).parent.parent.resolve()
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(code), *python_path()])}


def python_path() -> list[str]:
    """PYTHONPATH's directories, as a process with another working directory needs them."""
    return [str(Path(path).resolve()) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]


def is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2].strip() or "it gave no reason"
