"""A planted name and a planted secret, searched for in everything that a running installation keeps or shows."""

import subprocess
from urllib.parse import quote

import psycopg
import pytest
import redis
import requests

from opsconsole.launcher.download import programs
from opsconsole.launcher.locks import wait_until
from tests.mailserver import MailServer
from tests.receiver import answer, drop
from tests.stack import PATIENCE

SURNAME, SECRET, METRICS_TOKEN = "Zorluoglan", "Zx9plantedQ7", "a token for the scraper"
NAME = f"Işıl {SURNAME}"
SET_UP = """
groups = [{{ name = "People" }}]
users = [
    {{ username = "clerk", member_of = ["People"] }},
    {{ username = "manager", email = "{surname}@example.com", manages = ["People"] }},
]
agents = [{{ name = "agent", sponsor = "clerk", tools = ["hire"], groups = ["People"] }}]
destinations = [{{ name = "payroll", url = "{url}", allow_private = true, backoff_seconds = 0.1 }}]

[[tools]]
name = "hire"
description = "Hire somebody."
risk = "medium"
approver_group = "People"
title = "Hire {{arguments.name}}"
schema.type = "object"
schema.required = ["name", "password"]
schema.properties.name = {{ type = "string" }}
schema.properties.password = {{ type = "string", x-sensitivity = "secret", maxLength = 40 }}

[[tools.steps]]
name = "hire"
destination = "payroll"
path = "/hire/{{arguments.name}}/{{arguments.password}}"
recovery = "resend"
"""
APPROVE = """
from opsconsole.operations import models
from opsconsole.operations.gate import decisions
from opsconsole.people.models import User
each = models.Operation.objects.get()
decisions.decide(each.id, User.objects.get(username="manager"), each.digest, approve=True)
"""


@pytest.mark.slow
def test_a_secret_is_nowhere_and_an_erased_name_is_nowhere(start_stack, receiver, tmp_path):
    def ask(sql):
        with psycopg.connect(stack.database_url, autocommit=True) as database:
            cursor = database.execute(sql)
            return cursor.description and cursor.fetchone()[0]

    def propose(key, tool="hire", **changed):
        body = {"tool": tool, "arguments": arguments | changed, "rationale": f"{NAME} chose {SECRET}"}
        return requests.post(f"{stack.url}/api/v1/operations", json=body, headers=agent | {"Idempotency-Key": key})

    def places_with(word):
        broker = redis.Redis.from_url(stack.redis_url)
        kept = [path for path in stack.directory.rglob("*") if path.is_file() and data not in path.parents]
        places = {str(path): path.read_bytes() for path in kept} | {
            "dump": subprocess.check_output([programs() / "pg_dump", stack.database_url]),
            "broker": b"".join(key + (broker.dump(key) or b"") for key in broker.scan_iter()),
            "metrics": requests.get(
                f"{stack.url}/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}
            ).content,
        }
        assert b"opsconsole_calls_total" in places["metrics"]
        return [name for name, content in places.items() if word.lower().encode() in content.lower()]

    arguments = {"name": NAME, "password": SECRET}
    with MailServer() as mail:
        stack = start_stack(
            env={"EMAIL_URL": mail.url, "OPSCONSOLE_METRICS_TOKEN": METRICS_TOKEN, "OPSCONSOLE_JOURNAL": "journal"}
        )
        data = stack.home / "postgres" / "data"  # which keeps dead rows until it reuses their space
        (tmp_path / "set-up.toml").write_text(SET_UP.format(url=receiver.url, surname=SURNAME))
        stack.run("apply", tmp_path / "set-up.toml")
        agent = {"Authorization": f"Bearer {stack.run('token', 'agent')}"}
        mail.script("RCPT", f"550 5.1.1 <{SURNAME}@example.com> is unknown")
        echo = {"echo": arguments}
        receiver.script("/hire", answer(503, body=echo), drop(apply=True), answer(200, body=echo))

        ask("ALTER TABLE operations_operation ADD CONSTRAINT fault CHECK (false)")  # its error quotes the whole row
        assert propose("first").status_code == 500
        ask("ALTER TABLE operations_operation DROP CONSTRAINT fault")
        assert propose("second", password=SECRET * 9).status_code == 422
        assert propose(f"{SURNAME} {SECRET}").status_code == 201
        assert requests.get(f"{stack.url}/api/v1/contracts/{quote(NAME)}", headers=agent).status_code == 404
        assert wait_until(lambda: "SMTP 550" in stack.logs(), PATIENCE)
        stack.run("shell", "-c", APPROVE)
        assert wait_until(lambda: ask("SELECT state FROM operations_operation") == "completed", PATIENCE)
        assert receiver.effects[0].json == arguments
        assert all(
            'constraint "fault"' in (stack.home / f"logs/{role}.log").read_text().replace("\\", "")
            for role in ("web", "postgres")
        )
        assert places_with(SECRET) == [] and places_with(SURNAME) == ["dump"]

        (tmp_path / "set-up.toml").write_text('users = [{ username = "manager", email = "", is_active = false }]')
        stack.run("apply", tmp_path / "set-up.toml")
        for target in (("text", SURNAME), ("user", "manager")):
            code = stack.run("erase", *target).split()[-1]
            stack.run("erase", *target, "--reason", "Case 12", "--confirm", code)
        assert places_with(SURNAME) == []
        stack.run("audit", "verify")
