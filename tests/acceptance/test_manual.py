"""The how-tos' examples, run as they are printed."""

import json
from uuid import uuid4

import pytest
import requests

from tests.acceptance.manual import approve, examples
from tests.acceptance.story import PASSWORD
from tests.receiver import Receiver, answer
from tests.stack import Stack

# What the manual leaves to the reader of "Cache your settings": a model, its migration and a tool that asks.
PROGRAMME = """
from django.db import models

class Programme(models.Model):
    is_active = models.BooleanField(primary_key=True)
"""
FIRST_MIGRATION = """
from django.db import migrations, models

class Migration(migrations.Migration):
    operations = [migrations.CreateModel("Programme", [("is_active", models.BooleanField(primary_key=True))])]
"""
GOODWILL = """
from .programmes import has_programme

class GrantGoodwill(GrantCredit):
    name = "grant_goodwill"

    def offered(self):
        return has_programme()

tools.append(GrantGoodwill())
"""


@pytest.fixture(scope="module")
def service():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def stack(service, tmp_path_factory):
    directory = tmp_path_factory.mktemp("manual")
    pack, _marks, programmes, watch, _handler = examples("packs.md", "python")
    modules = {"__init__": "", "pack": pack + GOODWILL, "programmes": programmes, "models": PROGRAMME}
    modules |= {"migrations/__init__": "", "migrations/0001_initial": FIRST_MIGRATION, "migrations/0002_watch": watch}
    (directory / "credit/migrations").mkdir(parents=True)
    for name, text in modules.items():
        (directory / f"credit/{name}.py").write_text(text)
    env = {"PYTHONPATH": str(directory), "OPSCONSOLE_PACKS": "opsconsole.legalops,credit"}
    env |= {"FINANCE_MANAGER_PASSWORD": PASSWORD, "SHOP_CREDENTIAL": "Bearer for-the-shop"}
    env |= {"LEGAL_WEBHOOK": "https://chat.example.com/hook", "LEDGER_SECRET": "whsec_" + "A" * 43 + "="}
    env |= {"OPSCONSOLE_WEB_PROCESSES": "1"}  # so that the process which remembered an answer is the one asked again
    setup, shop = examples("configuration.md", "toml")[0], examples("tools.md", "toml")[0]
    allowed = '[[agents]]\nname = "billing-agent"\ntools = ["pay_invoice", "place_order", "grant_credit"]'
    with Stack(directory, env=env) as stack:
        for text in (setup, shop, allowed):
            (directory / "setup.toml").write_text(text.replace("http://127.0.0.1:9000", service.url))
            stack.run("apply", "setup.toml")
        yield stack


@pytest.fixture(scope="module")
def token(stack):
    return stack.run("token", "billing-agent")


@pytest.fixture
def carry_out(stack, service, token):
    def carry_out(tool, **arguments):
        earlier, url = len(service.effects), f"{stack.url}/api/v1/operations"
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": uuid4().hex}
        proposed = requests.post(url, json={"tool": tool, "arguments": arguments}, headers=headers, timeout=60)
        assert proposed.status_code == 201, proposed.text
        if proposed.json()["state"] == "awaiting_approval":
            approve(proposed.json(), "finance-manager")
        operation = requests.get(f"{url}/{proposed.json()['id']}?wait=60", headers=headers, timeout=90).json()
        return operation, service.effects[earlier:]

    return carry_out


def test_the_first_tool_sends_the_approved_arguments(carry_out):
    operation, [charge] = carry_out("pay_invoice", invoice="F-1", amount="12.50")
    assert (operation["state"], charge.json) == ("completed", {"invoice": "F-1", "amount": "12.50"})


def test_an_order_is_charged_and_shipped_with_the_credential(carry_out):
    operation, [charge, ship] = carry_out("place_order", order="A/1", amount="12.50")
    assert (operation["state"], ship.path) == ("completed", "/orders/A%2F1/shipments")
    assert ship.json == {"charge": operation["result"]["charge"]["id"], "note": "Paid in EUR"}
    assert charge.headers["Authorization"] == "Bearer for-the-shop"


def test_an_order_that_cannot_be_shipped_is_refunded(carry_out, service):
    service.script("/orders", answer(422))
    operation, [charge, refund] = carry_out("place_order", order="A2", amount="12.50")
    assert (operation["state"], refund.path) == ("compensated", f"/charges/{charge.key}/refund")
    assert refund.key != charge.key


@pytest.mark.parametrize(("amount", "risk"), [("20.00", "low"), ("20.01", "high")])
def test_the_pack_lets_the_amount_decide_the_risk(carry_out, amount, risk):
    operation, [credit] = carry_out("grant_credit", complaint=risk, amount=amount)
    assert (operation["state"], operation["risk"], credit.json["amount"]) == ("completed", risk, amount)


def test_a_remembered_answer_follows_its_watched_table(stack, token, tmp_path):
    def shell(statement):
        stack.run("shell", "-c", f"from credit.models import Programme; Programme.objects.{statement}")

    def is_offered():
        headers = {"Authorization": f"Bearer {token}"}
        return "grant_goodwill" in requests.get(f"{stack.url}/api/v1/tools", headers=headers, timeout=60).text

    shell("create(is_active=True)")
    tools = ["pay_invoice", "place_order", "grant_credit", "grant_goodwill"]
    (tmp_path / "agent.toml").write_text(f'[[agents]]\nname = "billing-agent"\ntools = {tools}')
    stack.run("apply", tmp_path / "agent.toml")
    assert is_offered()
    shell("update(is_active=False)")
    assert not is_offered()


def test_the_other_files_are_valid(stack, tmp_path):
    contracts = examples("contracts.md", "toml")
    [calendar] = [each for each in contracts if "default_calendar" in each]
    contracts.remove(calendar)  # a file may have the table [legalops] only once
    (tmp_path / "calendar.toml").write_text(calendar)
    assert "default_calendar" in stack.run("apply", tmp_path / "calendar.toml", "--dry-run")
    others = [*examples("events.md", "toml"), *examples("policy.md", "toml"), *contracts]
    others += examples("retention.md", "toml")
    others += [*examples("configuration.md", "toml")[1:], *examples("tools.md", "toml")[1:3]]
    (tmp_path / "others.toml").write_text("\n".join(others))
    assert "Disputed invoices" in stack.run("apply", tmp_path / "others.toml", "--dry-run")


def test_the_register_gives_the_dates_that_the_page_says(stack, tmp_path):
    (tmp_path / "register.csv").write_text(examples("contracts.md", "csv")[0])
    stack.run("import_contracts", tmp_path / "register.csv")
    [dates] = json.loads(stack.run("deadlines", "--json", "--today", "2026-10-01"))
    assert (dates["notice_deadline"], dates["send_by"], dates["task_due"]) == ("2029-09-30", "2029-09-28", "2029-09-20")
