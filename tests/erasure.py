"""Erasing as an admin does, and looking for what is left."""

import subprocess

from django.db import connection
from django.test import Client

from audit.entries import COMMAND_LINE
from opsconsole.launcher.download import programs
from opsconsole.retention import erasure_requests

NAME, SURNAME = "Işıl Zorluoğlan", "Zorluo"


def erase(kind, target):
    return erasure_requests.confirm(
        COMMAND_LINE, kind, str(target), erasure_requests.preview(kind, str(target)).code, "Case 12"
    )


def dump():
    at = connection.settings_dict
    address = f"host={at['HOST']} port={at['PORT']} user={at['USER']} password={at['PASSWORD']} dbname={at['NAME']}"
    return subprocess.run([programs() / "pg_dump", address], capture_output=True, check=True, encoding="utf-8").stdout


def lines_with(word):
    return [line for line in dump().splitlines() if word.lower() in line.lower()]


def signed_in(user):
    (client := Client()).force_login(user)
    return client
