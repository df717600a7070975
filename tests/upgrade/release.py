"""A database as a release left it, kept beside this file with its secret and its audit checkpoint.

python -m tests.upgrade.release     fills a new one with the present code, and keeps that instead
"""

import gzip
import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from opsconsole.launcher import servers
from opsconsole.launcher.download import programs
from opsconsole.launcher.home import open_home
from tests.servers import PASSPHRASE, running, without_settings
from tests.stack import CHECKOUT, PATIENCE

HERE = Path(__file__).resolve().parent
DUMP, FACTS = HERE / "release.sql.gz", HERE / "release.json"
PORT = 28417  # the receiver's address is part of what was approved; below the ports that systems hand out


def run(*command, **options):
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def in_installation(module, home, urls, secret):
    """In a process of its own, since the secret is read once."""
    env = without_settings(os.environ) | urls | {"DJANGO_SETTINGS_MODULE": "opsconsole.settings"}
    env |= {"OPSCONSOLE_HOME": str(home), "OPSCONSOLE_SECRET": secret, "OPSCONSOLE_TIME_ZONE": "UTC"}
    env |= {"HOOK_SECRET": "whsec_" + "YWFh" * 11, "HOOK_URL": f"http://127.0.0.1:{PORT}/chat"}
    env |= {"OPSCONSOLE_BACKUP_PASSPHRASE": PASSPHRASE}
    return run(sys.executable, "-c", f"import django; django.setup(); import {module} as it; it.main()", env=env)


def regenerate():
    secret = f"for-tests-only-{secrets.token_hex(16)}"
    with (
        tempfile.TemporaryDirectory() as path,
        running(servers.embedded(home := open_home(Path(path)))) as urls,
    ):
        facts = json.loads(in_installation("tests.upgrade.filling", home.path, urls, secret))
        dump = run(programs() / "pg_dump", "--no-owner", "--no-privileges", urls["DATABASE_URL"])
    DUMP.write_bytes(gzip.compress(dump, mtime=0))
    FACTS.write_text(json.dumps(facts | {"secret": secret}, indent=2, ensure_ascii=False) + "\n", "utf-8")
    empty = [table for table, count in facts["rows"].items() if not count]
    print(f"{DUMP.name}: {DUMP.stat().st_size} bytes. Tables with no row: {', '.join(empty) or 'none'}")


if __name__ == "__main__":
    regenerate()
