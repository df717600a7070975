"""What a restore must not bring back, kept outside the database and the home. It holds only opaque ids.

erasures/ID     the scope of an erasure
revoked/NAME    an empty file for each revoked token, and each agent and user who is not active
checkpoint      the audit log's latest
"""

import hmac
import logging
import os
import tempfile
from pathlib import Path

import msgspec
import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings

from audit import tree
from opsconsole import config
from opsconsole.launcher.locks import locked
from opsconsole.operations.models import Agent, Token
from opsconsole.people.models import User

from .models import Erasure

log = logging.getLogger(__name__)


class Place(BaseSettings):
    model_config = config.Config.model_config

    journal: Path = Field(default_factory=lambda: platformdirs.user_state_path("opsconsole") / "journal")


def directory(under: Path | None = None) -> Path:
    """Named after the secret, so that installations can share a place and a restore cannot take another's."""
    return (under or Place().journal).expanduser().resolve() / config.key("journal name").hex()[:16]


def name_of(row: Token | Agent | User) -> str:
    """Not its id, which a restored database gives out again."""
    identity = row.digest if isinstance(row, Token) else row.name if isinstance(row, Agent) else row.username
    return hmac.digest(config.key("journal"), f"{row._meta.model_name} {identity}".encode(), "sha256").hex()[:32]


def names_in(folder: Path) -> set[str]:
    return {each.name for each in folder.iterdir()}


def keep() -> None:
    """Bring it up to date with what has committed."""
    journal = directory()
    erasures, revoked = journal / "erasures", journal / "revoked"
    for each in (journal, erasures, revoked):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(journal / "lock"):
        known = names_in(erasures)
        missing = [id for id in Erasure.objects.values_list("id", flat=True) if str(id) not in known]
        for erasure in Erasure.objects.filter(pk__in=missing).iterator(50):
            _write(erasures / str(erasure.id), msgspec.json.encode(erasure.scope))
        known = names_in(revoked)
        accounts: list[Agent | User] = [*Agent.objects.all(), *User.objects.only("username", "is_active")]
        for row in (*Token.objects.exclude(revoked_at=None), *accounts):
            name, active = name_of(row), not isinstance(row, Token) and row.is_active
            if active and name in known:
                (revoked / name).unlink()
            elif not active and name not in known:
                _write(revoked / name, b"")
        _write(journal / "checkpoint", tree.latest().note.encode())


def keep_after_commit() -> None:
    """A full disk must not make a revocation look as if it had failed. `catch_up` tries again."""
    try:
        keep()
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
