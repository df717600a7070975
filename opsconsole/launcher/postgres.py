import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from opsconsole.config import stored_secret
from opsconsole.launcher import LaunchError
from opsconsole.launcher.account import hand_over, seen_from_inside, working_in
from opsconsole.launcher.children import Child, last_line
from opsconsole.launcher.download import programs
from opsconsole.launcher.home import Home
from opsconsole.launcher.ports import LOOPBACK

SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",  # a socket's path may not be longer than 107 bytes, and a home's may
    "max_connections": "200",
    "shared_buffers": "128MB",
    "max_wal_size": "2GB",
    "wal_level": "logical",  # for those who read events from the transaction log
    "max_slot_wal_keep_size": "10GB",  # a reader that has gone must not fill the disk
    "log_min_error_statement": "panic",  # a statement quotes people's data, and no erasure reaches a log
    "log_error_verbosity": "terse",  # as do an error's details
    "default_toast_compression": "lz4",  # the default would take half of PostgreSQL's time for large arguments
    "jit": "off",
    "timezone": "UTC",
}
# The built-in locale knows the case of every letter, and no system upgrade changes its order under an index.
INITDB = ["--username=opsconsole", "--auth=reject", "--encoding=UTF8", "--locale-provider=builtin"]
INITDB += ["--locale=C", "--builtin-locale=C.UTF-8"]
APPLICATION = "opsconsole_app"  # the role that owns nothing


class Postgres:
    variable = "DATABASE_URL"

    def __init__(self, home: Home) -> None:
        self.child = Child(home, "postgres", signal.SIGINT, stop_seconds=60)  # SIGTERM would wait for every client
        self.data = home.path / "postgres" / "data"

    def url(self, port: int) -> str:
        """The URL for the superuser, who owns the tables."""
        return f"postgresql://opsconsole:{self._password()}@{LOOPBACK}:{port}/opsconsole"

    def application_url(self, port: int) -> str:
        return f"postgresql://{APPLICATION}:{self._application_password()}@{LOOPBACK}:{port}/opsconsole"

    def start(self, port: int) -> None:
        if not self.data.exists():
            self._create()
        self.child.kill()
        # The old server is gone, as its lock proves, but PostgreSQL would take a zombie or a reused pid for it.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
        command = [str(programs() / "postgres"), "-D", str(seen_from_inside(self.data)), "-p", str(port), *settings]
        self.child.start(command, **working_in(self.data))

    def is_ready(self, port: int) -> bool:
        try:
            return (self.data / "postmaster.pid").read_bytes().split()[-1:] == [b"ready"]
        except FileNotFoundError:
            return False

    def _password(self) -> str:
        return stored_secret(self.data.parent / "password")

    def _application_password(self) -> str:
        return stored_secret(self.data.parent / "application-password")

    def _create(self) -> None:
        """Make the cluster under another name first, so that an interrupted start leaves no half of one."""
        sql = f"ALTER ROLE opsconsole PASSWORD '{self._password()}'\nCREATE DATABASE opsconsole\n"
        sql += f"CREATE ROLE {APPLICATION} LOGIN PASSWORD '{self._application_password()}'\n"
        for abandoned in self.data.parent.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=self.data.parent))  # a killed launcher's initdb may run on
        hand_over(draft)
        run("initdb", draft, INITDB)
        (draft / "pg_hba.conf").write_text(f"host all all {LOOPBACK}/32 scram-sha-256\n")
        run("postgres", draft, ["--exit_on_error=on", "--log_min_error_statement=panic", "postgres"], sql)
        draft.rename(self.data)


def run(program: str, data: Path, arguments: list[str], sql: str = "") -> None:
    command = [str(programs() / program), *(["--single"] if sql else []), "-D", str(seen_from_inside(data)), *arguments]
    done = subprocess.run(command, input=sql.encode(), capture_output=True, **working_in(data))
    if done.returncode:
        raise LaunchError(f"Could not create the database in {data.parent}: {last_line(done.stderr)}")
