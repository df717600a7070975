"""The directory that holds one installation's data, keys, logs and process ids."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def run(self) -> Path:
        return self.path / "run"

    @property
    def logs(self) -> Path:
        return self.path / "logs"


def open_home(path: Path) -> Home:
    home = Home(path.expanduser().resolve())
    for directory in (home.path, home.run, home.logs):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home
