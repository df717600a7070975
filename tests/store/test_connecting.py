import psycopg
from django.db import connection

from opsconsole.store.connecting import connection_options


def test_the_guarantees_hold_beside_the_urls_own_options_and_against_the_servers_defaults(transactional_db):
    wanted = {
        "synchronous_commit": "on",
        "transaction_isolation": "read committed",
        "idle_in_transaction_session_timeout": "1min",
        "tcp_keepalives_idle": "10",
        "enable_seqscan": "off",
        "jit": "on",
    }
    alter = f'ALTER DATABASE "{connection.settings_dict["NAME"]}"'
    parameters = connection.get_connection_params() | connection_options({"options": "-c jit=on"})
    with connection.cursor() as cursor:
        cursor.execute(f"{alter} SET synchronous_commit = off")
        cursor.execute(f"{alter} SET default_transaction_isolation = serializable")
        try:
            with psycopg.connect(**parameters) as fresh:
                assert {name: fresh.execute(f"SHOW {name}").fetchone()[0] for name in wanted} == wanted
        finally:
            cursor.execute(f"{alter} RESET ALL")


def test_django_gives_up_on_a_server_that_has_vanished(transactional_db):
    connection.ensure_connection()
    assert connection.connection.info.get_parameters()["tcp_user_timeout"] == "25000"
