"""The three long-running roles. Each takes over this process, in an environment that is already complete."""

import multiprocessing
import os
import pkgutil
import sys
import threading
from collections.abc import Callable
from typing import Any

from opsconsole.config import Config

CELERY = ["--app=opsconsole.celery:app", "--quiet"]


def web(host: str, port: str) -> None:
    from granian import Granian
    from granian.constants import Interfaces, Loops

    Granian(
        "opsconsole.asgi:application",
        address=host,
        port=int(port),
        interface=Interfaces.ASGI,
        loop=Loops.uvloop,
        websockets=False,
        workers=Config().web_processes,
        respawn_failed_workers=True,
        workers_kill_timeout=5,
    ).serve(target_loader=load_application)


def load_application(target: str) -> Any:
    """Runs in each web process. Were their parent killed, they would go on sharing the port with its successor."""
    parent = multiprocessing.parent_process()
    assert parent

    def follow_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    return pkgutil.resolve_name(target)


def worker() -> None:
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    celery("worker", "--pool=threads", "--concurrency=4", f"--hostname=worker-{os.getpid()}@%h", *alone)


def beat() -> None:
    celery("beat", "--scheduler=celery.beat:Scheduler")  # the schedule is static: no file to corrupt


def celery(*arguments: str) -> None:
    from celery.bin.celery import celery as program

    program.main([*CELERY, *arguments], prog_name="celery")


ROLES: dict[str, Callable[..., None]] = {"web": web, "worker": worker, "beat": beat}

if __name__ == "__main__":
    ROLES[sys.argv[1]](*sys.argv[2:])
