"""`opsconsole up`: the whole product on one machine."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from opsconsole.config import Config
from opsconsole.launcher import LaunchError, demo, environment, journal_folder, servers
from opsconsole.launcher.children import Child, child_environment, last_line, python, stop
from opsconsole.launcher.home import Home
from opsconsole.launcher.locks import is_held, locked, wait_until
from opsconsole.launcher.ports import LOOPBACK, is_loopback, reserve
from opsconsole.launcher.postgres import Postgres
from opsconsole.launcher.signals import uninterrupted
from opsconsole.launcher.supervisor import supervise

READY_SECONDS = 120
WORKER_STOP_SECONDS = 60  # it finishes the calls that are under way


def up(home: Home, host: str, port: int, with_demo: bool) -> None:
    if with_demo:
        home = demo.demo_home(home)
    web, beat, story = Child(home, "web"), Child(home, "beat"), Child(home, "demo")
    worker = Child(home, "worker", stop_seconds=WORKER_STOP_SECONDS)

    default_public_url(host, port)

    with ExitStack() as stack:
        stack.enter_context(only_one(home))
        stop([story, web, beat, worker])  # left by a launcher that was killed
        listener = stack.enter_context(reserve(host, port))
        if with_demo:
            demo.choose_mail_port(home)
        stack.enter_context(environment.shared(home))
        check_redis()
        embedded, owner_url = stack.enter_context(environment.entered(home))
        servers.start(embedded)
        print(f"Starting in {home.path}", file=sys.stderr)
        invitation = prepare(home, embedded, owner_url)
        journal_folder.check_writable()

        stack.callback(shut_down, [web, beat, worker], [story])  # the demo's mail server outlives the worker
        listener.close()
        roles = {web: role(web, *web_arguments(host, port)), worker: role(worker), beat: role(beat)}
        for start in roles.values():
            start()
        wait_until_ready(host, port, list(roles))
        print(f"Ready at {local_url(host, port)}\n{'' if with_demo else invitation}", end="", flush=True)
        if with_demo:  # it makes an admin of its own
            story.start(python("opsconsole", "demo"), env=child_environment(), stdout=None, stderr=None)
        supervise({server.child: partial(servers.revive, server) for server in embedded} | roles)


@contextmanager
def only_one(home: Home) -> Iterator[None]:
    path = environment.up_lock(home)
    with ExitStack() as stack:
        with locked(home.run / "up.lock"):  # of two that start at once, the second must see the first
            if is_held(path):
                raise LaunchError(f"opsconsole already runs in {home.path}. Stop it, or set another OPSCONSOLE_HOME.")
            environment.shared_file(home).unlink(missing_ok=True)
            stack.enter_context(locked(path))
        path.write_text(f"{os.getpid()}\n")
        yield


def check_redis() -> None:
    """Fail early if Redis is unreachable. The worker would wait for ever, and say so only in its log."""
    if url := os.environ.get("REDIS_URL"):
        import redis

        try:
            with redis.Redis.from_url(url, socket_connect_timeout=10, socket_timeout=10) as client:
                client.ping()
        except (redis.RedisError, ValueError) as error:
            raise LaunchError(f"Cannot use REDIS_URL: {error}") from error


def prepare(home: Home, embedded: list[servers.Server], owner_url: str) -> str:
    """Migrate. Returns what the user is to be told: the link that creates the first admin, while there is none."""
    command = python("opsconsole", "prepare")
    env = child_environment() | {environment.OWNER: owner_url}
    if any(isinstance(server, Postgres) for server in embedded):
        env |= {"DATABASE_URL": "", environment.OWNER: ""}  # it finds both as any command does
    done = subprocess.run(command, cwd=home.run, env=env, capture_output=True, start_new_session=True)
    if done.returncode:
        raise LaunchError(last_line(done.stderr))
    return done.stdout.decode()


def role(child: Child, *arguments: str) -> Callable[[], None]:
    return partial(child.start, python("opsconsole.launcher.roles", child.name, *arguments), env=child_environment())


def web_arguments(host: str, port: int) -> list[str]:
    return [host, str(port), str(Config().web_processes)]


def wait_until_ready(host: str, port: int, children: list[Child]) -> None:
    def is_ready() -> bool:
        for child in children:
            if not child.pid():
                raise child.failure()
        address = urlsplit(local_url(host, port)).netloc
        with suppress(OSError, HTTPException), closing(HTTPConnection(address, timeout=5)) as connection:
            connection.request("GET", "/readyz", headers={"Host": urlsplit(os.environ["OPSCONSOLE_PUBLIC_URL"]).netloc})
            return connection.getresponse().status == 200
        return False

    if not wait_until(is_ready, READY_SECONDS):
        raise LaunchError(f"Not ready after {READY_SECONDS} seconds. See the logs in {children[0].home.logs}.")


def shut_down(*rounds: list[Child]) -> None:
    with uninterrupted():
        for children in rounds:
            stop(children)


def default_public_url(host: str, port: int) -> None:
    if os.environ.get("OPSCONSOLE_PUBLIC_URL"):
        return
    if not is_loopback(host):
        raise LaunchError("To listen beyond this machine, set OPSCONSOLE_PUBLIC_URL to the address that people use.")
    os.environ["OPSCONSOLE_PUBLIC_URL"] = local_url(host, port)


def local_url(host: str, port: int) -> str:
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
