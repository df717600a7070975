"""A home's embedded servers run while anybody uses them: the first user starts them and the last one stops them."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from opsconsole.launcher.children import stop
from opsconsole.launcher.home import Home
from opsconsole.launcher.locks import is_held, locked, wait_until
from opsconsole.launcher.ports import free_port
from opsconsole.launcher.postgres import Postgres
from opsconsole.launcher.signals import uninterrupted
from opsconsole.launcher.valkey import Valkey

type Server = Postgres | Valkey

START_SECONDS = 600  # PostgreSQL may have 2 GB of log to replay


def embedded(home: Home) -> list[Server]:
    return [Postgres(home), Valkey(home)]


@contextmanager
def running(servers: Sequence[Server]) -> Iterator[dict[str, str]]:
    """Use these servers. Yields their URLs, by the name of the environment variable."""
    with ExitStack() as stack:
        ports = [stack.enter_context(used(server)) for server in servers]
        for server, port in zip(servers, ports, strict=True):
            wait_for(server, port)
        yield {server.variable: server.url(port) for server, port in zip(servers, ports, strict=True)}


@contextmanager
def used(server: Server) -> Iterator[int]:
    users = run_file(server, "users")
    try:
        with ExitStack() as membership:
            with locked(run_file(server, "lock")):
                if not server.child.pid() and not is_held(users, against=fcntl.LOCK_EX):
                    run_file(server, "port").write_text(str(free_port()))  # nobody relies on the old one
                membership.enter_context(locked(users, fcntl.LOCK_SH))
            yield revive(server)
    finally:
        with uninterrupted(), locked(run_file(server, "lock")):
            if not is_held(users, against=fcntl.LOCK_EX):
                stop([server.child])


def revive(server: Server) -> int:
    """Start it unless it runs, on the port that its users know. Returns that port."""
    with locked(run_file(server, "lock")):
        port = int(run_file(server, "port").read_text())
        if not server.child.pid():
            server.start(port)
        return port


def wait_for(server: Server, port: int) -> None:
    settled = wait_until(lambda: server.is_ready(port) or not server.child.pid(), START_SECONDS)
    if not settled or not server.child.pid():
        raise server.child.failure()


def run_file(server: Server, suffix: str) -> Path:
    return server.child.pid_file.with_suffix(f".{suffix}")
