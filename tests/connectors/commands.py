"""Declaring a connector and running it, as an operator does."""

import io
import json
from contextlib import suppress

from django.core.management import CommandError, call_command

from audit.entries import COMMAND_LINE
from opsconsole.configuration.config_file import apply
from tests.connectors.source import PERIODS

NUMBERED = "/contracts?period={partition}&page={page}&size={size}"


def declare(quota="{ calls = 1000, seconds = 1 }", columns="{}", **keys):
    keys = {"name": "register", "destination": "source", "path": NUMBERED, "partitions": PERIODS[:1]} | keys
    lines = [f"{key} = {json.dumps(value)}" for key, value in ({"page_size": 2, "retries": 0} | keys).items()]
    apply("\n".join(["[[connectors]]", f"quota = {quota}", f"columns = {columns}", *lines]).encode(), COMMAND_LINE)


def sync():
    out = io.StringIO()
    with suppress(CommandError):
        call_command("sync", "register", "--json", stdout=out, stderr=io.StringIO())
    return json.loads(out.getvalue())
