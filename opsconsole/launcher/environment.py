"""The environment in which a home's processes find its database, its broker and each other."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opsconsole.launcher import LaunchError, demo, servers
from opsconsole.launcher.children import python_path
from opsconsole.launcher.home import Home
from opsconsole.launcher.locks import is_held
from opsconsole.launcher.postgres import Postgres

# What `up` tells the commands that are run beside it, in a shell that may not have these variables.
SHARED = ["DATABASE_URL", "REDIS_URL", "EMAIL_URL", "EMAIL_FROM", "OPSCONSOLE_LANGUAGE"]
SHARED += ["OPSCONSOLE_JOURNAL", "OPSCONSOLE_PACKS", "OPSCONSOLE_PUBLIC_URL", "OPSCONSOLE_TIME_ZONE"]
OWNER = "OPSCONSOLE_OWNER_DATABASE_URL"  # for migrations alone


def up_lock(home: Home) -> Path:
    return home.run / "up.pid"


def shared_file(home: Home) -> Path:
    return home.run / "up.json"


@contextmanager
def shared(home: Home) -> Iterator[None]:
    draft = shared_file(home).with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps({name: os.environ.get(name, "") for name in SHARED} | {"PYTHONPATH": python_path()}))
    draft.replace(shared_file(home))
    try:
        yield
    finally:
        shared_file(home).unlink(missing_ok=True)


def follow_up(home: Home) -> None:
    """Use the settings of the `up` that runs in this home. The user's own win, except in a demo home."""
    try:
        settings = json.loads(shared_file(home).read_text()) if is_held(up_lock(home)) else {}
    except FileNotFoundError:  # it is only just starting
        return
    if paths := settings.pop("PYTHONPATH", []):  # where its packs are
        os.environ["PYTHONPATH"] = os.pathsep.join([*python_path(), *paths])
        sys.path += paths
    os.environ.update({name: settings[name] for name in settings if demo.is_demo(home) or not os.environ.get(name)})


@contextmanager
def entered(home: Home) -> Iterator[tuple[list[servers.Server], str]]:
    """Point this process and its children at the home.

    Yields the embedded servers that they need started, and the URL of the database's owner, which they do not inherit.
    That is empty if DATABASE_URL's role migrates too.
    """
    if os.environ.get(OWNER) and not os.environ.get("DATABASE_URL"):
        raise LaunchError(f"{OWNER} needs DATABASE_URL, with the role that the application runs as.")
    owner_url = os.environ.pop(OWNER, "")
    os.environ["OPSCONSOLE_HOME"] = str(home.path)
    needed = [server for server in servers.embedded(home) if not os.environ.get(server.variable)]
    if demo.is_demo(home):
        os.environ.update(demo.kept_apart(home, os.environ, owner_url))
        owner_url = owner_url and demo.with_database(owner_url, demo.own_name(home))
    with servers.claimed(needed) as urls:
        os.environ.update(urls)
        for server in needed:
            if isinstance(server, Postgres):
                owner_url = urls[server.variable]
                os.environ[server.variable] = server.application_url(servers.port_of(server))
        yield needed, owner_url
