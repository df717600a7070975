"""The embedded Valkey. It only wakes workers, so it keeps nothing on disk."""

import socket

from opsconsole.config import stored_secret
from opsconsole.launcher.account import hand_over, seen_from_inside, working_in
from opsconsole.launcher.children import Child
from opsconsole.launcher.download import programs
from opsconsole.launcher.home import Home
from opsconsole.launcher.ports import LOOPBACK


class Valkey:
    variable = "REDIS_URL"

    def __init__(self, home: Home) -> None:
        self.child = Child(home, "valkey")
        self.directory = home.path / "valkey"

    def url(self, port: int) -> str:
        return f"redis://:{self._password()}@{LOOPBACK}:{port}/0"

    def start(self, port: int) -> None:
        # In a file, since every user can read a command line.
        settings = f'bind {LOOPBACK}\nport {port}\nrequirepass "{self._password()}"\nsave ""\n'
        settings += "hz 2\n"  # its housekeeping, at ten times a second, is a tenth of what the idle stack uses
        file = self.directory / "valkey.conf"
        file.unlink(missing_ok=True)
        file.touch(mode=0o600)
        file.write_text(settings)
        hand_over(file)
        self.directory.chmod(0o711)  # its user may open the one file that is handed over, and write none
        command = [programs() / "valkey-server", seen_from_inside(self.directory) / file.name]
        self.child.start(command, **working_in(self.directory))

    def is_ready(self, port: int) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    def _password(self) -> str:
        return stored_secret(self.directory / "password")
