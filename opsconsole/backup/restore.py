"""Filling an empty home and an empty database from a backup. Django starts only once the secret is in place."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from opsconsole.config import Config
from opsconsole.launcher import LaunchError, environment, servers
from opsconsole.launcher.children import stop
from opsconsole.launcher.home import Home, open_home
from opsconsole.launcher.locks import is_held, locked
from opsconsole.launcher.signals import uninterrupted

from . import archive
from .archive import Manifest

UNFINISHED = "unfinished_restore"  # a file in the home and a table in the database, which outlive a kill
RESTORING = 0x6F7072  # an advisory lock

CONTENTS = """
SELECT format('DROP TABLE IF EXISTS %s CASCADE', oid::regclass) FROM pg_class
WHERE relnamespace = current_schema()::text::regnamespace AND relkind IN ('r', 'p')
UNION ALL
SELECT format('DROP ROUTINE IF EXISTS %s CASCADE', oid::regprocedure) FROM pg_proc
WHERE pronamespace = current_schema()::text::regnamespace
"""


def restore(file: Path, journal: Path | None, *, without_journal: bool) -> str:
    """Restore a backup, and return the text to show the user."""
    config, backup = Config(), archive.check(file)
    manifest = backup.manifest
    if config.secret and config.secret.get_secret_value() != manifest.secret:
        raise LaunchError("OPSCONSOLE_SECRET is not the secret of this backup. Unset it, or set the backup's.")
    with _new_home(config.home) as home:
        if not config.secret:
            _put(home.path / "keys" / "secret", manifest.secret)
        for name, note in manifest.checkpoints.items():
            _put(home.path / "checkpoints" / name, note)
        with environment.entered(home) as (embedded, owner_url):
            import django

            django.setup()
            from django.core.management import call_command

            from opsconsole.database import roles, server_check

            from . import journal_replay

            journal_replay.check_version(manifest)
            found = None if without_journal else journal_replay.find_journal(manifest, journal)
            servers.start(embedded)
            server_check.check_database()
            with _empty_database(url := owner_url or os.environ["DATABASE_URL"]):
                archive.load(backup, url)
                with roles.as_owner(owner_url):
                    call_command("migrate", verbosity=0, skip_checks=True)
                    journal_replay.pass_over_ids()
                return _summary(manifest, *journal_replay.begin_restore_mode(manifest, found), with_journal=bool(found))


def _summary(manifest: Manifest, doubted: int, erasures: int, revocations: int, *, with_journal: bool) -> str:
    replayed = f"Replayed from the journal: erasures {erasures}, revocations {revocations}."
    lost = "Without the journal, every token was revoked. Repeat erasures, and changes to accounts and passwords."
    return (
        f"Restored the backup of {manifest.taken_at:%Y-%m-%d %H:%M %Z}. Open operations to reconcile: {doubted}.\n"
        f"{replayed if with_journal else lost}\n"
        "It is in recovery, so nothing is carried out. Start it with `opsconsole up`, and open /recovery/."
    )


@contextmanager
def _new_home(path: Path) -> Iterator[Home]:
    path = path.expanduser().resolve()
    existed, marker = path.exists(), path / UNFINISHED
    if marker.exists() and not is_held(marker):
        _clear(path)
    if existed and any(not each.is_dir() or any(each.iterdir()) for each in path.iterdir()):
        raise LaunchError(f"{path} is not empty. Set OPSCONSOLE_HOME to an empty or a new directory.")
    home = open_home(path)
    path.chmod(0o700)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(marker, fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise LaunchError(f"Another restore is running in {path}.") from None
        try:
            yield home
        except BaseException:
            with uninterrupted():
                _clear(path)
                if not existed:
                    path.rmdir()
            raise
        marker.unlink()


def _clear(path: Path) -> None:
    stop([server.child for server in servers.embedded(open_home(path))])
    for each in path.iterdir():
        if each.is_dir():
            shutil.rmtree(each)
    (path / UNFINISHED).unlink()


@contextmanager
def _empty_database(url: str) -> Iterator[None]:
    with psycopg.connect(url, autocommit=True) as database:
        if database.execute("SELECT pg_try_advisory_lock(%s)", [RESTORING]).fetchone() != (True,):
            raise LaunchError(f"Another restore is running in the database {database.info.dbname}.")
        if database.execute("SELECT to_regclass(%s)", [UNFINISHED]).fetchone() != (None,):
            _take_back(database)
        if any(drop.startswith("DROP TABLE") for (drop,) in database.execute(CONTENTS)):
            raise LaunchError(f"The database {database.info.dbname} is not empty. Restore into a new one.")
        database.execute(f"CREATE TABLE {UNFINISHED} AS {CONTENTS}")  # what was there before
        try:
            yield
        except BaseException:
            from django.db import connection

            connection.close()
            with uninterrupted():
                _take_back(database)
            raise
        database.execute(f"DROP TABLE {UNFINISHED}")


def _take_back(database: psycopg.Connection) -> None:
    with database.transaction():
        for (drop,) in database.execute(f"({CONTENTS}) EXCEPT TABLE {UNFINISHED}").fetchall():
            database.execute(drop)


def _put(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch(mode=0o600)
    with path.open("wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
