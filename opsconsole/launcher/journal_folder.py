import os
import tempfile
from pathlib import Path

import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings

from opsconsole import config
from opsconsole.launcher import LaunchError


class Place(BaseSettings):
    model_config = config.Config.model_config

    journal: Path = Field(default_factory=lambda: platformdirs.user_state_path("opsconsole") / "journal")
    """The journal's folder, which `up` must be able to write; by default `~/.local/state/opsconsole/journal`."""


def directory(under: Path | None = None) -> Path:
    """The journal's folder. Its name comes from the secret, so installations can share a parent folder."""
    return (under or Place().journal).expanduser().resolve() / config.key("journal name").hex()[:16]


def check_writable() -> None:
    """Test with nameless files, so that a restored copy leaves nothing in the journal."""
    folder = directory()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for each in (folder, *filter(Path.is_dir, folder.iterdir())):
            with tempfile.TemporaryFile(dir=each, buffering=0) as probe:
                probe.write(b"?")
                os.fsync(probe.fileno())
    except OSError as error:
        raise LaunchError(
            f"The journal in {folder} cannot be written: {error.strerror}. No call is sent without it. "
            "Mend that, or set OPSCONSOLE_JOURNAL to another directory."
        ) from error


def write(path: Path, content: bytes) -> None:
    """Replace a file in one of the journal's folders, whole and durably."""
    with tempfile.NamedTemporaryFile(dir=directory(), prefix="draft-", delete_on_close=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        Path(draft.name).replace(path)
    sync_directory(path.parent)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync_directory(path.parent)


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def damaged(path: Path) -> LaunchError:
    return LaunchError(f"The journal's file {path} is damaged. Use another copy of the journal.")
