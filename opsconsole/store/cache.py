"""A cache of configuration in each process. It is refreshed at the start of every action."""

import functools
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any
from uuid import UUID

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.migrations import RunSQL

from opsconsole import config

from . import clock, together
from .rows import execute

MOST_REMEMBERED = 50_000  # names that callers make up must not fill the memory
STAMP = "SELECT stamp FROM store_revision WHERE id AND secret_check <> ''"

_UNKNOWN = object()
_newest: tuple[UUID | None, dict[Hashable, Any]] = (None, {})
_thread = threading.local()

preconditions: list[Callable[[], None]] = []  # wiring adds what has to be done before every action


def refresh() -> None:
    """Forget what has changed, and read the clock. Every action starts with this."""
    global _newest
    found = together.ask(_one_stamp, None)
    if not found or reconnected():
        [found] = _one_stamp([None])
    stamp, memory = _newest
    if not found or found != stamp or len(memory) > MOST_REMEMBERED:
        _check_secret()
        _newest = stamp, memory = found, {}
    # A new dictionary, so that a slow thread cannot store stale values under the new stamp.
    _thread.memory = memory


def reconnected() -> bool:
    """Whether the connection was replaced since the last refresh. The new one may lead to another server."""
    database = connections[DEFAULT_DB_ALIAS]
    database.ensure_connection()
    return database.connection is not getattr(_thread, "connection", None)


def _one_stamp(askers: Sequence[None]) -> list[UUID | None]:
    for precondition in preconditions:
        precondition()
    _thread.connection = connection.connection
    return [clock.read_with(STAMP)] * len(askers)


def remembered[**P, T](load: Callable[P, T]) -> Callable[P, T]:
    """Cache a function that reads only watched tables. Callers share the result and must not change it."""

    @functools.wraps(load)
    def recall(*arguments: Any) -> T:
        if not hasattr(_thread, "memory"):
            refresh()
        memory, question = _thread.memory, (load, arguments)
        answer: T = memory.get(question, _UNKNOWN)
        if answer is _UNKNOWN:
            answer = memory[question] = load(*arguments)  # type: ignore[call-arg]
        return answer

    return recall  # type: ignore[return-value]


def watch(*tables: str) -> RunSQL:
    """A migration step that lets `remembered` functions read these tables."""
    # BEFORE, so that writers queue for the stamp before they hold any row and cannot deadlock on it.
    create = "CREATE TRIGGER restamp BEFORE INSERT OR UPDATE OR DELETE ON {} EXECUTE FUNCTION store_restamp()"
    return RunSQL([create.format(table) for table in tables], [f"DROP TRIGGER restamp ON {table}" for table in tables])


def _check_secret() -> None:
    """Refuse to run under another secret: no idempotency key would match, and retries would act twice."""
    ours = config.key("check").hex()
    read = "SELECT secret_check FROM store_revision WHERE secret_check <> ''"
    if not (found := execute(read)):
        execute(
            """INSERT INTO store_revision VALUES (true, gen_random_uuid(), %s) ON CONFLICT (id)
               DO UPDATE SET secret_check = excluded.secret_check WHERE store_revision.secret_check = ''""",
            [ours],
        )
        found = execute(read)
    if found[0][0] != ours:
        raise ImproperlyConfigured(
            "This database was set up with another secret. Use its OPSCONSOLE_HOME, or its OPSCONSOLE_SECRET."
        )
