"""A legal team on a running console, set up and used only as its users would."""

import re
from datetime import date, timedelta
from uuid import uuid4

import requests

PASSWORD = "a long test password"
CONTRACT = "SZL-2026-1842"

SETUP = """
[[groups]]
name = "Hukuk Operasyon"

[[users]]
username = "legal-manager"
email = "legal-manager@example.com"
password_env = "MANAGER_PASSWORD"
member_of = ["Hukuk Operasyon"]
manages = ["Hukuk Operasyon"]

[[users]]
username = "legal-clerk"
email = "legal-clerk@example.com"
member_of = ["Hukuk Operasyon"]

[[agents]]
name = "contract-agent"
sponsor = "legal-clerk"
tools = ["create_task"]
groups = ["Hukuk Operasyon"]

[[destinations]]
name = "mail"
backoff_seconds = 0.1
breaker_reset_seconds = 1
"""


class Team:
    def __init__(self, stack):
        self.stack = stack
        self.today = date.today()  # noqa: DTZ011 - the console's day is the machine's
        end = self.today + timedelta(days=150)
        rows = [f"{number},Bakım sözleşmesi,Hukuk Operasyon,{end},90 days" for number in (CONTRACT, "B", "C", "D")]
        (stack.directory / "setup.toml").write_text(SETUP)
        (stack.directory / "register.csv").write_text("\n".join(["number,title,group,end_date,notice_period", *rows]))
        stack.run("apply", "setup.toml", env={"MANAGER_PASSWORD": PASSWORD})
        stack.run("import_contracts", "register.csv")
        self.headers = {"Authorization": f"Bearer {stack.run('token', 'contract-agent')}"}

    def propose(self, contract=CONTRACT, key=None):
        arguments = {
            "sozlesme_id": contract,
            "baslik": "Yenileme kararını değerlendir",
            "grup": "Hukuk Operasyon",
            "son_tarih": str(self.today + timedelta(days=50)),
            "kaynak": "Madde 12 — Fesih ve Yenileme",
        }
        return requests.post(
            f"{self.stack.url}/api/v1/operations",
            json={"tool": "gorev_olustur", "arguments": arguments, "rationale": "The contract renews by itself."},
            headers=self.headers | {"Idempotency-Key": key or uuid4().hex},
            timeout=60,
        )

    def get(self, path):
        answer = requests.get(f"{self.stack.url}/api/v1{path}", headers=self.headers, timeout=90)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def outcome(self, operation, wait=60):
        return self.get(f"/operations/{operation['id']}?wait={wait}")

    def approve(self, operation):
        """Through the plain forms, as a browser without JavaScript does."""
        with requests.Session() as session:
            sign_in = session.get(operation["url"], timeout=60)
            fields = {"username": "legal-manager", "password": PASSWORD}
            page = session.post(sign_in.url, _hidden(sign_in.text) | fields, timeout=60)
            decided = session.post(page.url, _hidden(page.text) | {"decision": "approve"}, timeout=60)
            assert (decided.status_code, decided.url.startswith(self.stack.url)) == (200, True), decided.text


def task_mails(mail):
    return [message for message in mail.messages if message["Subject"].startswith("New task")]


def _hidden(html):
    found = re.findall(r'type="hidden" name="(csrfmiddlewaretoken|digest|next)" value="([^"]*)"', html)
    return dict(found)
