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
def claimed(servers: Sequence[Server]) -> Iterator[dict[str, str]]:
    """Register as a user of these servers, without starting them. Yields their URLs, by environment variable."""
    with ExitStack() as stack:
        for server in servers:
            stack.callback(stop_if_unused, server)
            with locked(run_file(server, "lock")):
                if not server.child.pid() and not is_used(server):  # then nobody relies on the old port
                    run_file(server, "port").write_text(str(free_port()))
                stack.enter_context(locked(run_file(server, "users"), fcntl.LOCK_SH))
        yield {server.variable: server.url(port_of(server)) for server in servers}


def start(servers: Sequence[Server]) -> None:
    for server in servers:
        revive(server)
    for server in servers:
        wait_for(server)


def revive(server: Server) -> None:
    with locked(run_file(server, "lock")):
        if not server.child.pid():
            server.start(port_of(server))


def wait_for(server: Server) -> None:
    settled = wait_until(lambda: server.is_ready(port_of(server)) or not server.child.pid(), START_SECONDS)
    if not settled or not server.child.pid():
        raise server.child.failure()


def stop_if_unused(server: Server) -> None:
    with uninterrupted(), locked(run_file(server, "lock")):
        if not is_used(server):
            stop([server.child])


def is_used(server: Server) -> bool:
    return is_held(run_file(server, "users"), against=fcntl.LOCK_EX)


def port_of(server: Server) -> int:
    return int(run_file(server, "port").read_text())


def run_file(server: Server, suffix: str) -> Path:
    return server.child.pid_file.with_suffix(f".{suffix}")
