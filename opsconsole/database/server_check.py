"""Refuses, at start, a database server on which the console would fail later."""

import psycopg
from django.db import connection

from opsconsole.launcher import LaunchError

OLDEST = 17  # pg_restore sets transaction_timeout, which older servers do not know

# A pooler refuses or drops the settings that a connection asks for, and this is one of them.
SETTINGS_ARRIVED = "SELECT source = 'client' FROM pg_settings WHERE name = 'synchronous_commit'"
POOLED = (
    "The database is behind a pooler such as PgBouncer, which does not keep a connection's settings, prepared "
    "statements and locks. Give the address of PostgreSQL itself."
)


def check_database() -> None:
    """Check the server that Django's settings name now."""
    try:
        database = psycopg.connect(**connection.get_connection_params(), autocommit=True)
    except psycopg.OperationalError as error:
        if "unsupported startup parameter" in str(error):
            raise LaunchError(POOLED) from error
        raise
    with database:
        if database.execute(SETTINGS_ARRIVED).fetchone() != (True,):
            raise LaunchError(POOLED)
        if (version := database.info.server_version // 10_000) < OLDEST:
            raise LaunchError(
                f"The database runs PostgreSQL {version}, into which a backup cannot be restored. "
                f"Use PostgreSQL {OLDEST} or later."
            )
        if database.info.parameter_status("server_encoding") != "UTF8":  # some text could not be stored or searched
            raise LaunchError("The database must be UTF8. Create it with ENCODING 'UTF8' TEMPLATE template0.")
