"""The examples of docs/configuration.md, docs/tools.md and docs/packs.md, run as they are printed."""

from uuid import uuid4

import pytest
import requests

from tests.acceptance.manual import approve, examples
from tests.acceptance.story import PASSWORD
from tests.receiver import Receiver, answer
from tests.stack import Stack


@pytest.fixture(scope="module")
def service():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def carry_out(service, tmp_path_factory):
    directory = tmp_path_factory.mktemp("manual")
    (directory / "credit").mkdir()
    (directory / "credit/__init__.py").touch()
    (directory / "credit/pack.py").write_text(examples("packs.md", "python")[0])
    env = {"PYTHONPATH": str(directory), "OPSCONSOLE_PACKS": "opsconsole.legalops,credit"}
    env |= {"FINANCE_MANAGER_PASSWORD": PASSWORD, "SHOP_CREDENTIAL": "Bearer for-the-shop"}
    env |= {"LEGAL_WEBHOOK": "https://chat.example.com/hook"}
    allowed = '[[agents]]\nname = "billing-agent"\ntools = ["pay_invoice", "place_order", "grant_credit"]'
    with Stack(directory, env=env) as stack:
        whole_files = [text for text in examples("tools.md", "toml") if text.startswith("[[destinations]]")]
        for text in (*examples("configuration.md", "toml"), *whole_files, *examples("policy.md", "toml")[1:], allowed):
            (directory / "setup.toml").write_text(text.replace("http://127.0.0.1:9000", service.url))
            stack.run("apply", "setup.toml")
        url, token = f"{stack.url}/api/v1/operations", stack.run("token", "billing-agent")

        def carry_out(tool, **arguments):
            earlier = len(service.effects)
            headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": uuid4().hex}
            proposed = requests.post(url, json={"tool": tool, "arguments": arguments}, headers=headers, timeout=60)
            assert proposed.status_code == 201, proposed.text
            if proposed.json()["state"] == "awaiting_approval":
                approve(proposed.json(), "finance-manager")
            operation = requests.get(f"{url}/{proposed.json()['id']}?wait=60", headers=headers, timeout=90).json()
            return operation, service.effects[earlier:]

        yield carry_out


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
