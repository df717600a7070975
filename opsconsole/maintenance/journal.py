"""What a restore must not bring back, kept outside the database and the home.

erasures/ID     the scope of an erasure, in opaque ids
revoked/NAME    an empty file for each revoked token
snapshot        credentials, rights, legal holds and retention periods, encrypted
checkpoint      the audit log's latest
"""

import logging
import os
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec
import platformdirs
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from pydantic import Field
from pydantic_settings import BaseSettings

from audit import tree
from opsconsole import config
from opsconsole.launcher.locks import locked
from opsconsole.operations.models import Token
from opsconsole.store import clock

from . import access
from .models import PERIODS, Erasure, Hold, Retention

log = logging.getLogger(__name__)


class Place(BaseSettings):
    model_config = config.Config.model_config

    journal: Path = Field(default_factory=lambda: platformdirs.user_state_path("opsconsole") / "journal")


class Snapshot(msgspec.Struct, frozen=True):
    at: datetime
    holders: access.Access
    holds: list[tuple[str, str, str]]
    periods: dict[str, int]


def directory(under: Path | None = None) -> Path:
    """Named after the secret, so that installations can share a place and a restore cannot take another's."""
    return (under or Place().journal).expanduser().resolve() / config.key("journal name").hex()[:16]


def name_of(token: Token) -> str:
    return access.name_of(Token, token.digest)


def names_in(folder: Path) -> set[str]:
    return {each.name for each in folder.iterdir()}


def snapshot(journal: Path) -> Snapshot | None:
    """None if it is missing or damaged."""
    try:
        return msgspec.json.decode(_cipher().decrypt((journal / "snapshot").read_bytes(), None), type=Snapshot)
    except (FileNotFoundError, InvalidTag, ValueError):
        return None


def keep(*only: Erasure) -> None:
    """Bring it up to date with what has committed. Given erasures, it looks for no others."""
    journal = directory()
    erasures, revoked = journal / "erasures", journal / "revoked"
    for each in (journal, erasures, revoked):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(journal / "lock"):
        for erasure in only or _missing_from(erasures):
            _write(erasures / str(erasure.id), msgspec.json.encode(erasure.scope))
        for name in set(map(name_of, Token.objects.exclude(revoked_at=None))) - names_in(revoked):
            _write(revoked / name, b"")
        before = snapshot(journal)
        now = Snapshot(
            clock.now(),
            access.present(before.holders if before else {}),
            list(Hold.objects.values_list("kind", "target", "reason")),
            dict(Retention.objects.values(*PERIODS).first() or {}),
        )
        _write(journal / "snapshot", _cipher().encrypt(msgspec.json.encode(now), None))
        _write(journal / "checkpoint", tree.latest().note.encode())


def _missing_from(erasures: Path) -> Iterator[Erasure]:
    known = names_in(erasures)
    missing = [id for id in Erasure.objects.values_list("id", flat=True) if str(id) not in known]
    return Erasure.objects.filter(pk__in=missing).iterator(50)


def _cipher() -> AESSIV:
    return AESSIV(config.key("journal snapshot"))


def keep_after_commit(*only: Erasure) -> None:
    """A full disk must not make a revocation look as if it had failed. `catch_up` tries again."""
    try:
        keep(*only)
    except (OSError, tree.Tampered):
        log.exception("The journal in %s could not be written", directory())


def catch_up() -> int:
    """For a process that was killed after its commit, or that ran on another machine."""
    keep()
    return 0


def _write(path: Path, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=directory(), prefix="draft-", delete_on_close=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        Path(draft.name).replace(path)
    sync_directory(path.parent)


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
