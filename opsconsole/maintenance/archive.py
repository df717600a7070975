"""A backup's file: a ZIP of a manifest with the secret and the checkpoints, and PostgreSQL's own dump."""

import os
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from opsconsole.launcher import LaunchError
from opsconsole.launcher.download import programs

MANIFEST, DUMP = "opsconsole-backup.json", "database.dump"
CHUNK = 2**20
LARGEST_MANIFEST = 16 * 2**20
PORTABLE = ["--no-owner", "--no-privileges", "--no-tablespaces", "--no-publications", "--no-subscriptions"]


class Manifest(msgspec.Struct, frozen=True):
    format: Literal[1]
    taken_at: Annotated[datetime, msgspec.Meta(tz=True)]
    secret: Annotated[str, msgspec.Meta(min_length=32)]
    checkpoints: dict[Annotated[str, msgspec.Meta(pattern=r"^[^/\x00]+\.checkpoint\Z")], str]
    migrations: list[tuple[str, str]]
    home: str
    journal: str


def write(path: Path, manifest: Manifest, database_url: str) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    if path.exists() and not _is_backup(path):
        raise LaunchError(f"{path} exists and is not a backup, so it is not replaced.")
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".backup-", delete_on_close=False) as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(MANIFEST, msgspec.json.encode(manifest))
            options = ["--format=custom", "--compress=zstd:1", *PORTABLE]
            with (
                archive.open(DUMP, "w", force_zip64=True) as member,
                _running("pg_dump", database_url, options, stdout=subprocess.PIPE) as dump,
            ):
                shutil.copyfileobj(dump.stdout, member, CHUNK)
        draft.flush()
        os.fsync(draft.fileno())
        Path(draft.name).replace(path)


def check(path: Path) -> Manifest:
    """Reads all of it, so that damage shows before anything is made."""
    if not path.is_file():
        raise LaunchError(f"There is no file {path}.")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if archive.namelist() != [MANIFEST, DUMP]:
                    raise LaunchError(f"{path} is not a backup of opsconsole.")
                if archive.testzip():
                    raise LaunchError(f"{path} is damaged: its checksum does not match. Use another copy.")
                with archive.open(MANIFEST) as member:
                    return msgspec.json.decode(member.read(LARGEST_MANIFEST), type=Manifest)
        except msgspec.DecodeError as error:
            raise LaunchError(f"{path} is not a backup that this version can read: {error}.") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
            raise LaunchError(f"{path} is not a backup of opsconsole, or it is damaged or cut short.") from None


def load(path: Path, database_url: str) -> None:
    options = ["--single-transaction", "--no-comments", *PORTABLE]
    with (
        zipfile.ZipFile(path) as archive,
        archive.open(DUMP) as member,
        _running("pg_restore", database_url, options, stdin=subprocess.PIPE) as restore,
        suppress(BrokenPipeError),  # it has stopped, and will say why
        restore.stdin,
    ):
        shutil.copyfileobj(member, restore.stdin, CHUNK)


def _is_backup(path: Path) -> bool:
    if not path.is_file():
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return MANIFEST in archive.namelist()
    return not path.stat().st_size


@contextmanager
def _running(program: str, url: str, options: list[str], **pipes: Any) -> Iterator[Any]:
    address: dict[str, Any] = conninfo_to_dict(url)
    password = {"PGPASSWORD": address.pop("password")} if "password" in address else {}  # anybody can read arguments
    command = [str(programs() / program), "--no-password", f"--dbname={make_conninfo(**address)}", *options]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, env=os.environ | password, stderr=errors, **pipes) as process:
            try:
                yield process
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            errors.seek(0)
            raise LaunchError(f"{program} failed: {errors.readline(1000).decode(errors='replace')}")
