import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from .. import checkpoint_files
from ..signed_notes import BadNote, Verifier
from . import contents


def write(path: Path, make: Callable[[], Iterator[bytes]]) -> None:
    """Write a file that only its owner can read. It appears whole, and a bad path records no export."""
    if path.exists() and not path.is_file():
        raise OSError(None, "Not a regular file", str(path))
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete_on_close=False) as draft:
        draft.writelines(make())
        draft.close()
        Path(draft.name).replace(path)


def verify(path: Path, keys: list[Verifier]) -> contents.Verified:
    with path.open("rb") as file:
        return contents.verify(file, keys)


def keys_in(given: str) -> list[Verifier]:
    """A verifier key, or the name of a file that has one on each line."""
    if Path(given).is_file():
        given = checkpoint_files.read(Path(given))
    if keys := [Verifier.parse(line) for line in given.splitlines() if line.strip()]:
        return keys
    raise BadNote("There is no key here.")
