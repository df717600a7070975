"""Migrations run as the database's owner. The application's role owns nothing, so it cannot remove a trigger."""

from collections.abc import Iterator
from contextlib import contextmanager

import dj_database_url
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from psycopg import sql

from .server_check import check_database

MIGRATING = 0x6F7073  # an advisory lock

# A superuser counts as a member of every role.
TOO_STRONG = """
SELECT pg_has_role(%(role)s, current_user, 'MEMBER') OR pg_has_role(%(role)s, datdba, 'MEMBER')
    OR pg_has_role(%(role)s, nspowner, 'MEMBER') OR has_parameter_privilege(%(role)s, 'session_replication_role', 'SET')
FROM pg_database, pg_namespace WHERE datname = current_database() AND nspname = current_schema()
"""
GRANTED = """
SELECT FROM pg_default_acl, aclexplode(defaclacl)
WHERE pg_get_userbyid(defaclrole) = current_user AND pg_get_userbyid(grantee) = %(role)s
    AND defaclnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    AND NOT has_table_privilege(%(role)s, to_regclass('django_migrations'), 'INSERT') -- as after a restore
"""
GRANTS = [
    "GRANT USAGE ON SCHEMA {schema} TO {role}",
    "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}",
    "GRANT SELECT, USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {role}",
    "ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO {role}",
    "ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT, USAGE ON SEQUENCES TO {role}",
    "REVOKE INSERT, UPDATE, DELETE ON django_migrations FROM {role}",  # or it could choose what the owner runs
]


@contextmanager
def as_owner(url: str) -> Iterator[None]:
    """Connect as the owner for this block. With no URL, the application's role is the owner."""
    check_database()  # before any lock is taken, which a pooler would leave held
    if not url:
        yield
        return
    application, owner = dict(connection.settings_dict), dict(dj_database_url.parse(url))
    if owner["NAME"] != application["NAME"] or not application["USER"]:
        raise ImproperlyConfigured("DATABASE_URL must name a role, and OPSCONSOLE_OWNER_DATABASE_URL its database.")
    connection.close()
    connection.settings_dict.update({name: owner[name] for name in ("USER", "PASSWORD", "HOST", "PORT")})
    try:
        check_database()
        with migrating_alone():
            _admit(application["USER"])
        yield
    finally:
        connection.close()
        connection.settings_dict.update(application)


@contextmanager
def migrating_alone() -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATING])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATING])


def may_migrate() -> bool:
    with connection.cursor() as cursor:
        return bool(cursor.execute("SELECT has_schema_privilege(current_schema(), 'CREATE')").fetchone()[0])


def _admit(role: str) -> None:
    """Grant the application's role its rights, only once, so that a migration can revoke one for good."""
    with transaction.atomic(), connection.cursor() as cursor:
        if cursor.execute(TOO_STRONG, {"role": role}).fetchone() == (True,):
            raise ImproperlyConfigured(
                f"DATABASE_URL's role {role} could lift the audit log's protection. Use a role that owns nothing."
            )
        if not cursor.execute(GRANTED, {"role": role}).fetchall():
            MigrationRecorder(connection).ensure_schema()
            (schema,) = cursor.execute("SELECT current_schema()").fetchone()
            for grant in GRANTS:
                cursor.execute(
                    sql.SQL(grant).format(schema=sql.Identifier(schema), role=sql.Identifier(role)).as_string()
                )
