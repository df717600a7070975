import os
import subprocess
import sys

import psycopg
import pytest
from django.db import connection

from opsconsole.launcher.demo import with_database
from opsconsole.store.connection_options import connection_options


def test_the_guarantees_hold_beside_the_urls_own_options_and_against_the_servers_defaults(transactional_db):
    wanted = {
        "synchronous_commit": "on",
        "transaction_isolation": "read committed",
        "idle_in_transaction_session_timeout": "1min",
        "idle_session_timeout": "0",
        "tcp_keepalives_idle": "10",
        "enable_seqscan": "off",
        "jit": "on",
    }
    alter = f'ALTER DATABASE "{connection.settings_dict["NAME"]}"'
    parameters = connection.get_connection_params() | connection_options({"options": "-c jit=on"})
    with connection.cursor() as cursor:
        cursor.execute(f"{alter} SET synchronous_commit = off")
        cursor.execute(f"{alter} SET default_transaction_isolation = serializable")
        cursor.execute(f"{alter} SET idle_session_timeout = '1h'")
        try:
            with psycopg.connect(**parameters) as fresh:
                assert {name: fresh.execute(f"SHOW {name}").fetchone()[0] for name in wanted} == wanted
        finally:
            cursor.execute(f"{alter} RESET ALL")


def test_django_gives_up_on_a_server_that_has_vanished(transactional_db):
    connection.ensure_connection()
    assert connection.connection.info.get_parameters()["tcp_user_timeout"] == "25000"


def test_no_connection_is_kept_to_a_server_that_only_reads(transactional_db):
    standby = connection_options({"options": "-c default_transaction_read_only=on"})
    with pytest.raises(psycopg.OperationalError, match="read-only"):
        psycopg.connect(**connection.get_connection_params() | standby)


def test_a_database_that_cannot_hold_every_letter_is_refused(transactional_db):
    env = os.environ | {"DATABASE_URL": with_database(os.environ["DATABASE_URL"], "latin")}
    with connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1 LOCALE_PROVIDER libc LOCALE 'C'")
        try:
            done = subprocess.run([sys.executable, "-m", "opsconsole", "prepare"], env=env, capture_output=True)
        finally:
            cursor.execute("DROP DATABASE latin WITH (FORCE)")
    assert done.returncode and b"must be UTF8" in done.stderr
