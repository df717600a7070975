"""One download of PostgreSQL and Valkey from conda-forge, shared by all of a user's homes."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings

from opsconsole.config import Config
from opsconsole.launcher import LaunchError
from opsconsole.launcher.children import child_environment, last_line, python
from opsconsole.launcher.locks import locked

PACKAGES = ["postgresql 18.*", "valkey-server 9.*"]
FOLDER = "postgresql-18-valkey-9"


def default_cache() -> Path:
    # Under root the servers run as another user, who cannot see into root's own cache.
    return (platformdirs.site_cache_path if os.geteuid() == 0 else platformdirs.user_cache_path)("opsconsole")


class Source(BaseSettings):
    model_config = Config.model_config

    cache: Path = Field(default_factory=default_cache)
    """The embedded servers' programs, shared by all homes; by default `~/.cache/opsconsole`, or
    `/var/cache/opsconsole` for root."""
    conda_channel: str = "conda-forge"
    """Where the embedded servers are downloaded from: a mirror's URL, if you need one."""


def programs() -> Path:
    """The directory of the servers' programs, which are downloaded if they are not there yet."""
    source = Source()
    prefix = source.cache.expanduser().resolve() / FOLDER
    if not (prefix / "complete").exists():
        # In a process of its own, so that the launcher does not keep the solver's memory. The umask lets the servers'
        # user read the files.
        command = python(__name__, source.conda_channel, str(prefix))
        done = subprocess.run(command, env=child_environment(), stdout=subprocess.PIPE, umask=0o022)
        if done.returncode:
            advice = "Check the network, or set DATABASE_URL and REDIS_URL."
            raise LaunchError(f"Could not download PostgreSQL and Valkey ({last_line(done.stdout)}). {advice}")
    return prefix / "bin"


async def download(channel: str, prefix: Path) -> None:
    import rattler

    prefix.parent.mkdir(parents=True, exist_ok=True)
    scratch = prefix.parent / "downloads"
    with locked(prefix.parent / "download.lock"):
        if (prefix / "complete").exists():  # another home was first
            return
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted download left
        gateway = rattler.Gateway(cache_dir=scratch / "index")
        platform = rattler.VirtualPackage.detect()
        records = await rattler.solve([channel], PACKAGES, gateway=gateway, virtual_packages=platform)
        megabytes = sum(record.size or 0 for record in records) // 10**6
        print(f"Downloading PostgreSQL and Valkey ({megabytes} MB, once) to {prefix}", file=sys.stderr)
        await rattler.install(records, prefix, cache_dir=scratch / "packages", show_progress=True)
        shutil.rmtree(scratch)
        (prefix / "complete").touch()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    try:
        asyncio.run(download(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:  # rattler's errors have no parent in common
        print(*str(error).split())
        sys.exit(1)
