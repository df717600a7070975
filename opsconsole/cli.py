"""The `opsconsole` program: the launcher's commands, and Django's with their servers running."""

import argparse
import io
import os
import secrets
import sys
from contextlib import nullcontext, redirect_stdout, suppress
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from opsconsole.config import Config
from opsconsole.launcher import LaunchError, environment, servers, up
from opsconsole.launcher.children import Child
from opsconsole.launcher.home import Home, open_home
from opsconsole.launcher.ports import LOOPBACK, reserve
from opsconsole.launcher.roles import ROLES
from opsconsole.launcher.signals import interruptible

OURS = {
    "up": "start the database, broker, web server, worker and beat",
    "web": "run the web server alone",
    "worker": "run a worker alone",
    "beat": "run the scheduler alone",
    "restore": "fill an empty home from a backup, and start its recovery",
}
WITHOUT_DATABASE = {"help", "check", "compilemessages", "findstatic", "makemessages", "makemigrations", "startapp"}
WITHOUT_MIGRATING = {"dbshell", "migrate", "prepare", "showmigrations", "sqlmigrate"}
AS_OWNER = {"migrate", "prepare"}


def main() -> None:
    arguments = sys.argv[1:] or ["help"]
    os.environ["DJANGO_SETTINGS_MODULE"] = "opsconsole.settings"
    # A letter that the locale lacks must not fail a command whose work has committed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with interruptible():
            run(arguments)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if "--traceback" in arguments:
            raise
        sys.exit(one_line(error))


def run(arguments: list[str]) -> None:
    if arguments[0] == "help" and arguments[1:2] and arguments[1] in OURS:
        arguments = [arguments[1], "--help"]
    if arguments[0] == "restore":
        run_restore(parser("restore").parse_args(arguments[1:]))
    elif arguments[0] in OURS:
        options = parser(arguments[0]).parse_args(arguments[1:])
        with suppress(KeyboardInterrupt):  # the way to stop them
            launch(arguments[0], whole_home(), options)
    elif arguments in (["--version"], ["version"]):
        print(version("opsconsole"))
    elif needs_database(arguments):
        manage_with_servers(whole_home(), arguments)
    else:
        manage_offline(arguments)


def parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"opsconsole {command}", description=OURS[command], exit_on_error=False)
    if command in ("up", "web"):
        parser.add_argument("--host", default=LOOPBACK, help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=port, default=8000, help="the port to listen on (default: %(default)s)")
    if command == "up":
        parser.add_argument("--demo", action="store_true", help="play the demo, in a home of its own")
    if command == "restore":
        parser.add_argument("file", metavar="FILE", type=Path)
        source = parser.add_mutually_exclusive_group()
        source.add_argument("--journal", metavar="DIRECTORY", type=Path, help="where the journal is, if it has moved")
        source.add_argument("--without-journal", action="store_true", help="the journal is lost: revoke every token")
    parser.add_argument("--traceback", action="store_true", help="on failure, show where it happened")
    return parser


def port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def whole_home() -> Home:
    home = open_home(Config().home)
    if (home.path / "unfinished_restore").exists():  # not in restore mode yet, it would resend everything
        raise LaunchError(f"A restore into {home.path} has not finished. If it was stopped, run it again.")
    return home


def run_restore(options: argparse.Namespace) -> None:
    from opsconsole.backup.restore import restore

    print(restore(options.file, options.journal, without_journal=options.without_journal))


def launch(command: str, home: Home, options: argparse.Namespace) -> None:
    if command == "up":
        up.up(home, options.host, options.port, options.demo)
        return
    arguments = []
    if command == "web":
        reserve(options.host, options.port).close()
        up.default_public_url(options.host, options.port)
        arguments = up.web_arguments(options.host, options.port)
    environment.follow_up(home)
    with environment.entered(home) as (embedded, owner_url):
        servers.start(embedded)
        print(up.prepare(home, embedded, owner_url), end="", flush=True)
        os.chdir(home.run)  # granian and Celery import from the working directory
        ROLES[command](*arguments)


def needs_database(arguments: list[str]) -> bool:
    options = {argument.partition("=")[0] for argument in arguments}
    if options & {"-h", "--help"} or (arguments[:2] == ["audit", "verify"] and "--bundle" in options):
        return False
    return arguments[0] not in WITHOUT_DATABASE or "--database" in options


def manage_offline(arguments: list[str]) -> None:
    if not Config().secret:
        os.environ["OPSCONSOLE_SECRET"] = secrets.token_urlsafe(32)  # or the settings would create a home to keep one
    if arguments in (["help"], ["--help"], ["-h"]):
        print("usage: opsconsole COMMAND [--help]\n\n[running]")
        print(*(f"    {name:8}{summary}" for name, summary in OURS.items()), sep="\n")
    execute(arguments)


def manage_with_servers(home: Home, arguments: list[str]) -> None:
    import django
    from django.core.management import call_command, get_commands

    from opsconsole.database.roles import as_owner

    environment.follow_up(home)
    with environment.entered(home) as (embedded, owner_url):
        django.setup()
        if arguments[0] not in get_commands():
            raise LaunchError(f"Unknown command {arguments[0]!r}. See opsconsole --help.")
        servers.start(embedded)
        if arguments[0] not in WITHOUT_MIGRATING and not Child(home, "web").pid():  # else `up` has migrated
            with as_owner(owner_url), redirect_stdout(io.StringIO()):  # stdout is for the command's own result
                call_command("prepare")
        with as_owner(owner_url) if arguments[0] in AS_OWNER else nullcontext():
            execute(arguments)


def execute(arguments: list[str]) -> None:
    from django.core.management import execute_from_command_line
    from django.core.management.base import CommandParser

    # Django has no hook for all commands' parsers, which would bury a mistake's one line under their usage.
    CommandParser.print_usage = lambda *_: None  # type: ignore[method-assign]
    execute_from_command_line(["opsconsole", *arguments])


def one_line(error: Exception) -> str:
    if isinstance(error, ValidationError) and error.title == Config.__name__:
        faults = {str(fault["loc"][0]): fault["msg"].removeprefix("Value error, ") for fault in error.errors()}
        return " ".join(f"{variable(field)} is not valid: {problem}." for field, problem in faults.items())
    text = " ".join(str(error).split())
    if isinstance(error, LaunchError | argparse.ArgumentError):
        return text
    return f"{type(error).__name__}: {text}"


def variable(field: str) -> str:
    return field if field.isupper() else f"OPSCONSOLE_{field.upper()}"
