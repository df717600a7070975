"""Pytest plugin: every run, and every xdist worker, gets a temporary home with its own PostgreSQL and Valkey."""

import os
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from opsconsole.launcher import servers
from opsconsole.launcher.home import open_home
from opsconsole.launcher.signals import interruptible

DOWNLOAD_SETTINGS = ("OPSCONSOLE_CACHE", "OPSCONSOLE_CONDA_CHANNEL")
PASSPHRASE = "of every backup in the tests"


def without_settings(environment):
    """The environment less everything that configures an installation, so that no test can reach a real one."""
    ours = ("OPSCONSOLE_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL", "EMAIL_FROM")
    return {
        name: value
        for name, value in environment.items()
        if name in DOWNLOAD_SETTINGS or not name.upper().startswith(ours)
    }


@contextmanager
def running(needed):
    """Start these servers, and yield their URLs by environment variable."""
    with servers.claimed(needed) as urls:
        servers.start(needed)
        yield urls


@pytest.hookimpl(tryfirst=True)  # before pytest-django reads the settings
def pytest_load_initial_conftests(early_config):
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    stack.enter_context(interruptible())
    home = open_home(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="opsconsole-test-"))))
    for name in os.environ.keys() - without_settings(os.environ).keys():
        del os.environ[name]
    os.environ["OPSCONSOLE_HOME"] = str(home.path)
    os.environ["OPSCONSOLE_BACKUP_PASSPHRASE"] = PASSPHRASE
    os.environ.update(stack.enter_context(running(servers.embedded(home))))
