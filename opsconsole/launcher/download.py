"""One download of PostgreSQL and Valkey from conda-forge, shared by all of a user's homes."""

import asyncio
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings

from opsconsole.config import Config
from opsconsole.launcher import LaunchError
from opsconsole.launcher.locks import locked

PACKAGES = ["postgresql 18.*", "valkey-server 9.*"]
FOLDER = "postgresql-18-valkey-9"


def default_cache() -> Path:
    # Under root the servers run as another user, who cannot see into root's own cache.
    return (platformdirs.site_cache_path if os.geteuid() == 0 else platformdirs.user_cache_path)("opsconsole")


class Source(BaseSettings):
    model_config = Config.model_config

    cache: Path = Field(default_factory=default_cache)
    conda_channel: str = "conda-forge"


def programs() -> Path:
    """The directory of the servers' programs, which are downloaded if they are not there yet."""
    source = Source()
    prefix = source.cache.expanduser().resolve() / FOLDER
    complete = prefix / "complete"
    if not complete.exists():
        umask = os.umask(0o022)  # the servers' user has to read them
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with locked(prefix.parent / "download.lock"):
                if not complete.exists():
                    # In a process of its own, so that the launcher does not keep the solver's memory.
                    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                        pool.submit(download, source.conda_channel, prefix).result()
                    complete.touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


def download(channel: str, prefix: Path) -> None:
    import rattler

    scratch = prefix.parent / "downloads"

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=scratch / "index")
        platform = rattler.VirtualPackage.detect()
        records = await rattler.solve([channel], PACKAGES, gateway=gateway, virtual_packages=platform)
        megabytes = sum(record.size or 0 for record in records) // 10**6
        print(f"Downloading PostgreSQL and Valkey ({megabytes} MB, once) to {prefix}", file=sys.stderr, flush=True)
        await rattler.install(records, prefix, cache_dir=scratch / "packages", show_progress=True)

    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted download left
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors have no parent in common
        reason = " ".join(str(error).split())
        advice = "Check the network, or set DATABASE_URL and REDIS_URL."
        raise LaunchError(f"Could not download PostgreSQL and Valkey ({reason}). {advice}") from None
    shutil.rmtree(scratch)
