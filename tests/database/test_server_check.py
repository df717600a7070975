import os
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from django.db import connection

from opsconsole.database import server_check
from opsconsole.launcher import LaunchError
from opsconsole.launcher.locks import wait_until
from opsconsole.launcher.ports import free_port
from tests.stack import PATIENCE, Stack

PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={server.port} user={server.username} password={server.password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
ignore_startup_parameters = {ignored}
"""


@pytest.fixture(params=["options", "extra_float_digits"], ids=["dropping our settings", "refusing them"])
def pooled_url(request, tmp_path):
    program = shutil.which("pgbouncer") or pytest.skip("Install PgBouncer.")
    server, port = urlsplit(os.environ["DATABASE_URL"]), free_port()
    (settings := tmp_path / "pgbouncer.ini").write_text(
        PGBOUNCER.format(server=server, port=port, ignored=request.param)
    )

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "--quiet", *(["--user=nobody"] * (os.geteuid() == 0)), settings]) as pooler:
        try:
            assert wait_until(listens, PATIENCE)
            yield server.geturl().replace(f":{server.port}/", f":{port}/")
        finally:
            pooler.kill()


def test_up_refuses_a_pooler_also_when_the_owner_connects_directly(pooled_url, tmp_path):
    env = {"DATABASE_URL": pooled_url, "REDIS_URL": os.environ["REDIS_URL"]}
    for owner in ("", os.environ["DATABASE_URL"]):
        done = Stack(tmp_path, env | {"OPSCONSOLE_OWNER_DATABASE_URL": owner}).call("up", "--port", free_port())
        assert done.returncode and "behind a pooler" in done.stderr and "Ready" not in done.stdout


def test_a_server_that_is_too_old_is_refused_with_its_version(transactional_db, monkeypatch):
    ours = connection.pg_version // 10_000
    monkeypatch.setattr(server_check, "OLDEST", ours)
    server_check.check_database()
    monkeypatch.setattr(server_check, "OLDEST", ours + 1)
    with pytest.raises(LaunchError, match=f"runs PostgreSQL {ours}, into which a backup cannot be restored"):
        server_check.check_database()
