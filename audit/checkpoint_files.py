"""Checkpoints kept in the home, where someone who has only the database cannot reach them."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from . import tree
from .signed_notes import LONGEST_NOTE, Checkpoint
from .tree import Tampered

LATEST = "latest.checkpoint"


def read(path: Path) -> str:
    with path.open("rb") as file:
        text = file.read(4 * LONGEST_NOTE)
    # A shell or an editor may have changed the encoding and the line ends. The signature covers the original.
    encoding = "utf-16" if text[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return "".join(f"{line.rstrip()}\n" for line in text.decode(encoding, errors="replace").strip().splitlines())


def kept() -> dict[str, str]:
    """The saved checkpoints by path. Read them before the database, or it could seem to be behind them."""
    return {str(path): read(path) for path in sorted(settings.CHECKPOINTS.glob("*.checkpoint"))}


def keep_latest() -> None:
    """Save a checkpoint in place of the last. If it contradicts that one, the old file is set aside."""
    directory: Path = settings.CHECKPOINTS
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    path, draft = directory / LATEST, directory / "draft"
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before, latest = read(path) if path.exists() else None, tree.latest()
        if before == latest.note:
            return
        aside = None
        if before and not _follows(latest, before):
            aside = path.rename(directory / f"contradicted-{os.urandom(4).hex()}.checkpoint")
        with draft.open("wb") as file:
            file.write(latest.note.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    if aside:
        raise Tampered(f"The log does not continue the checkpoint in {aside}.")


def _follows(latest: Checkpoint, note: str) -> bool:
    with suppress(ValueError, Tampered):
        return tree.extends(latest, Checkpoint.opened(note, tree.verifiers()))
    return False
