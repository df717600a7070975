"""The three long-running roles. Each takes over this process, in an environment that is already complete."""

import multiprocessing
import os
import pkgutil
import resource
import sys
import threading
from collections.abc import Callable
from typing import Any

from opsconsole import watchdog

CELERY_APP = "opsconsole.celery:app"
MOST_REQUESTS = 3072  # in one web process: 2,000 may be waiting (api/long_poll.py), and must not shut out the rest
LARGEST_HEAD = 64 * 1024  # also what the server buffers of a body that is not being read
OPEN_FILES = 8192  # each connection is one, and the usual soft limit is 1,024


def web(host: str, port: str, processes: str) -> None:
    from granian import Granian
    from granian.constants import Interfaces, Loops
    from granian.http import HTTP1Settings, HTTP2Settings

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))
    Granian(
        "opsconsole.asgi:application",
        address=host,
        port=int(port),
        interface=Interfaces.ASGI,
        loop=Loops.uvloop,
        websockets=False,
        workers=int(processes),
        http1_settings=HTTP1Settings(max_buffer_size=LARGEST_HEAD),
        http2_settings=HTTP2Settings(initial_connection_window_size=LARGEST_HEAD, max_headers_size=LARGEST_HEAD),
        backpressure=MOST_REQUESTS,
        respawn_failed_workers=True,
        workers_kill_timeout=5,
    ).serve(target_loader=load_application)


def load_application(target: str) -> Any:
    """Load the application in a web process, which must exit with its parent or it would keep the port."""
    parent = multiprocessing.parent_process()
    assert parent

    def follow_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    watchdog.start()
    return pkgutil.resolve_name(target)


def worker() -> None:
    """Run a worker, not through Celery's command line, which takes a stop during the start for a failure."""
    alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    watchdog.start()
    pkgutil.resolve_name(CELERY_APP).Worker(pool_cls="threads", concurrency=4, quiet=True, **alone).start()


def beat() -> None:
    """Beat's own loop. `celery beat` would load the whole of Django first, only to send tasks by name."""
    from celery.beat import Service

    scheduler = pkgutil.resolve_name("opsconsole.celery:Scheduler")  # in memory: no file to corrupt
    Service(pkgutil.resolve_name(CELERY_APP), scheduler_cls=scheduler).start()


ROLES: dict[str, Callable[..., None]] = {"web": web, "worker": worker, "beat": beat}

if __name__ == "__main__":
    ROLES[sys.argv[1]](*sys.argv[2:])
