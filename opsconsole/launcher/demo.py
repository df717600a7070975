"""The demo's own home, and how it keeps apart from real data on servers that it shares."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from opsconsole.config import stored_secret
from opsconsole.launcher import LaunchError
from opsconsole.launcher.home import Home, open_home
from opsconsole.launcher.ports import LOOPBACK, free_port

REDIS_MARK = "opsconsole:demo"


def mail_port_file(home: Home) -> Path:
    return home.path / "demo-mail-port"


def is_demo(home: Home) -> bool:
    return mail_port_file(home).exists()


def demo_home(home: Home) -> Home:
    return home if is_demo(home) else open_home(home.path / "demo")


def choose_mail_port(home: Home) -> None:
    mail_port_file(home).write_text(str(free_port()))


def kept_apart(home: Home, given: Mapping[str, str], owner_url: str) -> dict[str, str]:
    """The demo's own settings: its own mail server, and its own database on each given server."""
    settings = {"EMAIL_URL": f"smtp://{LOOPBACK}:{mail_port_file(home).read_text()}"}
    if url := given.get("DATABASE_URL"):
        create_database(owner_url or url, own_name(home))
        settings["DATABASE_URL"] = with_database(url, own_name(home))
    if url := given.get("REDIS_URL"):
        settings["REDIS_URL"] = own_redis_database(url)
    return settings


def create_database(url: str, name: str) -> None:
    import psycopg  # only here: the launcher stays small without it

    try:
        with psycopg.connect(url, autocommit=True, connect_timeout=10) as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
                connection.execute(f"CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0")
    except psycopg.Error as error:
        raise LaunchError(f"The demo could not create its own database on DATABASE_URL's server: {error}") from error


def own_redis_database(url: str) -> str:
    """A Redis database number for the demo: not the given one, and empty or marked by an earlier demo."""
    import redis

    given = redis.Redis.from_url(url).get_connection_kwargs().get("db", 0)
    with suppress(redis.ResponseError):  # the server has no more databases
        for candidate in (with_database(url, str(number)) for number in count(1) if number != given):
            with redis.Redis.from_url(candidate) as client:
                if not client.dbsize() or client.exists(REDIS_MARK):
                    client.set(REDIS_MARK, "")
                    return candidate
    raise LaunchError("The demo found no empty database on REDIS_URL's server. Unset REDIS_URL to use its own server.")


def with_database(url: str, database: str) -> str:
    parts = urlsplit(url)
    query = "&".join(option for option in parts.query.split("&") if option.partition("=")[0] not in ("db", "dbname"))
    return f"{parts.scheme}://{parts.netloc}/{database}?{query}".removesuffix("?")


def own_name(home: Home) -> str:
    """A random name, so that a new demo home never meets anybody else's data, or a deleted demo's."""
    return "opsconsole_demo_" + hashlib.sha256(stored_secret(home.path / "demo-id").encode()).hexdigest()[:8]
