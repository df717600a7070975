import os
import stat

import psycopg
import pytest
import redis

from opsconsole.config import Config
from opsconsole.launcher import servers
from opsconsole.launcher.home import open_home
from opsconsole.launcher.valkey import Valkey
from tests.servers import running


def test_postgresql_is_durable_speaks_utf8_and_listens_on_loopback_only():
    expected = {
        "fsync": "on",
        "synchronous_commit": "on",
        "server_encoding": "UTF8",
        "listen_addresses": "127.0.0.1",
        "unix_socket_directories": "",
    }
    with psycopg.connect(Config().database_url) as connection:
        assert {name: connection.execute(f"SHOW {name}").fetchone()[0] for name in expected} == expected
        assert connection.execute("SELECT upper('değişiş')").fetchone() == ("DEĞIŞIŞ",)


def test_both_servers_ask_for_their_password():
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(Config().database_url, password="wrong")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url("redis://" + Config().redis_url.partition("@")[2]).ping()


def test_the_first_user_starts_a_server_and_the_last_one_stops_it(tmp_path):
    valkey = Valkey(open_home(tmp_path))
    first, second = running([valkey]), running([valkey])
    urls = first.__enter__()
    pid = valkey.child.pid()
    with second as same_urls:
        first.__exit__(None, None, None)
        assert (same_urls, valkey.child.pid()) == (urls, pid)
        assert redis.Redis.from_url(urls["REDIS_URL"]).ping()
    assert valkey.child.pid() is None


def test_a_long_odd_path_under_a_closed_directory_works_and_stays_closed(tmp_path):
    tmp_path.chmod(0o700)
    home = open_home(tmp_path / ("it's ş " + "x" * 120))
    umask = os.umask(0o077)
    try:
        with running(servers.embedded(home)) as urls, psycopg.connect(urls["DATABASE_URL"]) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 7")
    finally:
        os.umask(umask)
    with running(servers.embedded(home)) as urls, psycopg.connect(urls["DATABASE_URL"]) as connection:
        assert connection.execute("TABLE kept").fetchall() == [(7,)]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path, home.path)] == [0o700, 0o700]
