"""Playwright fixtures on a Chromium that is found or installed."""

import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pytest
from django.db import connections

from opsconsole.launcher.locks import locked

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def pytest_addoption(parser):
    parser.addoption(
        "--screenshots", metavar="FOLDER", help="save a picture of each page that the accessibility test visits"
    )


def find_chromium():
    from playwright.sync_api import sync_playwright

    if found := next(filter(None, map(shutil.which, NAMES)), None):
        return found
    with sync_playwright() as playwright:
        return shutil.which(playwright.chromium.executable_path)


def installers():
    if os.geteuid() == 0 and shutil.which("apt-get"):  # first, as it brings the system's libraries too
        yield ["sh", "-c", "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y chromium"]
    yield [sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]


@pytest.fixture(scope="session")
def chromium():
    """The path of the browser."""
    output = ""
    with locked(Path(tempfile.gettempdir(), f"opsconsole-chromium-{os.geteuid()}.lock")):  # one xdist worker installs
        if found := find_chromium():
            return found
        for command in installers():
            output += subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stderr
            if found := find_chromium():
                return found
    problem = f"BROWSER TESTS DID NOT RUN: Chromium is not on PATH and could not be installed.\n{output[-1000:]}"
    if os.environ.get("CI"):
        pytest.fail(problem)
    warnings.warn(problem, stacklevel=1)
    return pytest.skip(problem)


@pytest.fixture
def browser(chromium, monkeypatch):
    """One for each test: while Playwright runs, so does an event loop in this thread, and Django shuns those."""
    from playwright.sync_api import sync_playwright

    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
    connection = connections["default"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser:
        connections["default"] = connection  # or Django would open another, outside the test's transaction
        yield browser


@pytest.fixture
def page(browser):
    return browser.new_page(viewport={"width": 1440, "height": 900})
