import gzip
import json
import os

from opsconsole.launcher.demo import create_database, with_database
from opsconsole.launcher.download import programs
from tests.upgrade.release import DUMP, FACTS, in_installation, run


def test_the_releases_database_migrates_finishes_its_work_and_verifies(tmp_path):
    create_database(os.environ["DATABASE_URL"], "upgraded")
    urls = {"DATABASE_URL": with_database(os.environ["DATABASE_URL"], "upgraded"), "REDIS_URL": os.environ["REDIS_URL"]}
    restore = [programs() / "psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-"]
    run(*restore, urls["DATABASE_URL"], input=gzip.decompress(DUMP.read_bytes()))
    secret = json.loads(FACTS.read_text("utf-8"))["secret"]
    assert in_installation("tests.upgrade.resuming", tmp_path, urls, secret) == b"resumed\n"
