import fcntl
import shutil
import subprocess
import tempfile
from pathlib import Path

import platformdirs
import pytest
from prometheus_client.parser import text_string_to_metric_families

from opsconsole.monitoring import totals

TOKEN = "a token for the scraper"


@pytest.fixture(scope="session")
def promtool():
    """Runs the real one: from the PATH, or else unpacked once from Debian's package. conda-forge's lacks it."""
    program = shutil.which("promtool") or from_apt(platformdirs.user_cache_path("opsconsole-tests") / "promtool")

    def run(*arguments, text=None):
        done = subprocess.run([program, *map(str, arguments)], input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def from_apt(program):
    """Needs no root, and changes nothing in the system."""
    if not shutil.which("apt-get"):
        pytest.skip("Install promtool, which comes with Prometheus.")
    program.parent.mkdir(parents=True, exist_ok=True)
    with program.with_suffix(".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=program.parent) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            Path(scratch, "lists/partial").mkdir(parents=True)
            apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}"]
            subprocess.run([*apt, "update"], check=True)
            # Newer releases give it a package of its own.
            subprocess.run([*apt, "download", "?name(^prometheus$) | ?name(^promtool$)"], cwd=scratch, check=True)
            for package in Path(scratch).glob("*.deb"):
                subprocess.run(["dpkg-deb", "--extract", package, scratch], check=True)
            Path(scratch, "usr/bin/promtool").rename(program)
    return program


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the samples that have these labels."""
        found = [s.value for s in self.samples if s.name == f"opsconsole_{name}" and labels.items() <= s.labels.items()]
        assert found, f"no {name} with {labels}"
        return sum(found)


@pytest.fixture
def scrape(client, office, settings):
    settings.METRICS_TOKEN = TOKEN
    totals._unshared.clear()  # what earlier tests counted

    def get():
        response = client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
        assert response.status_code == 200
        return Scrape(response.text)

    return get
