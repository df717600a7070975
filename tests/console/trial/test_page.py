"""Trying a tool: what the page shows is what really happens, and trying does nothing."""

import html
import json
import re

import pytest
from django.db import connection
from django.urls import reverse

from audit.entries import COMMAND_LINE
from opsconsole.gateway.models import Declaration
from opsconsole.operations import agents
from opsconsole.operations.models import Agent, Restore
from opsconsole.people.models import User
from opsconsole.store import clock
from tests.admin_forms import url
from tests.finance import applied, finance_file
from tests.gateway.mcp_servers import Crm
from tests.html_forms import Form

FILE = """
destinations = [{ name = "billing", credential_env = "BILLING", refused_when = "body.error == 'closed'" }]
groups = [{ name = "Treasury" }]
users = [{ username = "treasurer", member_of = ["Treasury"], manages = ["Treasury"] }]
agents = [{ name = "billing-agent", tools = ["order"] }]
caps = [{ name = "Daily", agent = "billing-agent", tools = ["order"], sum_of = "amount", limit = "500" }]

[[rules]]
name = "Large"
tools = ["order"]
conditions = [{ argument = "amount", over = "1000" }]
approver_group = "Treasury"

[[rules]]
name = "Huge"
tools = ["order"]
conditions = [{ argument = "amount", over = "9000" }]
then = "deny"

[[tools]]
name = "order"
risk = "low"
approver_group = "Finance"
schema.type = "object"
schema.required = ["amount"]
schema.properties = { amount = { type = "string" }, pin = { type = "string", x-sensitivity = "secret" } }

[[tools.steps]]
name = "charge"
destination = "billing"
path = "/charges"
encoding = "form"
query = { note = "for {arguments.amount} ₺" }
headers = { Api-Version = "7" }
recovery = "lookup"
lookup_path = "/search?q={key}"
found_when = "body.items"
undo = { path = "/charges/{result.charge.id}/refund" }

[[tools.steps]]
name = "ship"
destination = "billing"
path = "/shipments"
body = { charge = "{result.charge.id}" }
"""


@pytest.fixture
def page(office, receiver, client_of, monkeypatch):
    monkeypatch.setenv("BILLING", "Bearer seven-green-kettles")
    applied(finance_file(receiver.url))
    applied(FILE)
    return Form(client_of(office.user("admin", roles=["admin"])), reverse("try_tool", args=["order"]))


def tried(page, **arguments):
    return page.fill({"arguments": json.dumps(arguments)}).press()


def plain(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def requests_on(page):
    return [plain(each) for each in re.findall('<pre class="oc-request">(.*?)</pre>', page.text, re.DOTALL)]


def everything():
    with connection.cursor() as cursor:
        for table in connection.introspection.django_table_names():
            cursor.execute(f"SELECT each::text FROM {table} each ORDER BY 1")
            yield table, cursor.fetchall()


def test_the_requests_shown_are_those_that_are_sent_and_trying_does_nothing(office, receiver, page):
    before = dict(everything())
    tried(page, amount="12.50", pin="open-sesame-4711")
    assert "‹id from the answer to charge›" in requests_on(page)[-1]
    charge, lookup, undo, ship = requests_on(page.fill({"reply-charge-body": '{"id": 1}'}).press())
    assert "kettles" not in page.text and "sesame" not in plain(page.text)
    assert "It would run at once" in page.text
    assert (receiver.requests, dict(everything())) == ([], before)
    assert lookup.startswith(f"GET {receiver.url}/search?q=") and f"{receiver.url}/charges/1/refund" in undo

    token = agents.issue_token(Agent.objects.get(name="billing-agent"), COMMAND_LINE)
    office.work(office.propose("order", {"amount": "12.50", "pin": "open-sesame-4711"}, token=token))
    for shown, sent in zip((charge, ship), receiver.effects, strict=True):
        shown = shown.replace("‹secret›", "open-sesame-4711").replace("‹credential›", "Bearer seven-green-kettles")
        head, _gap, body = re.sub("[0-9a-f]{32}", sent.key, shown).partition("\n\n")
        line, *headers = head.split("\n")
        usual = ("Host", "User-Agent", "Accept", "Accept-Encoding", "Content-Length")
        assert (line, body) == (f"{sent.method} {receiver.url}{sent.path}", sent.body.decode())
        assert set(headers) == {f"{name}: {value}" for name, value in sent.headers.items() if name not in usual}


def test_it_says_which_rules_and_caps_apply_and_who_would_approve(page):
    said = plain(tried(page, amount="2000").text)
    assert "The rule “Large” asks for approval" in said and "treasurer" in said and "finance-manager" not in said
    said = plain(tried(page, amount="600").text)
    assert "The cap “Daily” has no room" in said and "finance-manager" in said
    assert "It would run at once" in page.fill({"agent": ""}).press().text
    assert "The rule “Huge” does not allow this" in tried(page, amount="9999").text
    assert requests_on(page) == []

    User.objects.filter(username="treasurer").update(is_active=False)
    Declaration.objects.update(is_active=False)
    assert "Too few people can approve" in tried(page, amount="2000").text
    assert "The tool is not active" in page.text


def test_it_says_that_a_caps_use_is_not_certain_after_a_restore(page):
    now = clock.now()
    Restore.objects.create(backed_up_at=now, restored_at=now, ended_at=now, with_journal=True)
    assert "use of the cap “Daily” is not certain" in plain(tried(page, amount="1").text)


def test_a_pasted_reply_is_judged_by_the_rules(page):
    tried(page, amount="1")
    for call, status, headers, body, expected in [
        ("charge", "", "", '{"id": 7}', "Took effect (HTTP 200)"),
        ("charge", "200", "", '{"error": "closed"}', "Refused (HTTP 200, and refused_when matches)"),
        ("charge", "503", "Retry-After: 5", "", "Outcome unknown (HTTP 503). If its answer is lost, the receiver is"),
        ("charge", "403", "", "", "A person decides"),
        ("charge", "403", "retry-after: 5", "", "sent again later"),
        ("charge", "401", "", "", "no attempt is spent"),
        ("charge.lookup", "200", "", '{"items": []}', "Not found"),
        ("charge.lookup", "200", "", '{"error": "busy"}', "No answer"),
        ("charge.lookup", "200", "", '{"items": [{"id": 41}]}', '{"charge":41}'),
        ("charge", "99", "", "", "greater than or equal to 200"),
    ]:
        reply = {f"reply-{call}-status": status, f"reply-{call}-headers": headers, f"reply-{call}-body": body}
        assert expected in plain(page.fill(reply).press().text)


def test_wrong_arguments_are_marked_and_nothing_typed_is_lost(page):
    tried(page, amount="1").fill({"reply-charge-body": '{"id": 7}'})
    assert len(tried(page, amount=1, other="x").invalid) == 2
    assert page.fill({"arguments": "{oops"}).press()["arguments"] == "{oops"
    assert tried(page, amount="1")["reply-charge-body"] == '{"id": 7}'


def test_an_mcp_servers_tool_is_tried_without_asking_the_server(office, page):
    with Crm().running() as crm:
        office.destination(crm.url, "crm")
        applied(
            'mcp_servers = [{ destination = "crm", path = "/mcp", approver_group = "Finance", tools = ["add_lead"] }]'
        )
        crm.requests.clear()
        page = Form(page.client, reverse("try_tool", args=[Declaration.objects.get(server="crm").pk]))
        [request] = requests_on(tried(page, company="Acme"))
        assert '"params":{"name":"add_lead","arguments":{"company":"Acme","seats":1}}' in request
        assert "Outcome unknown" in page.fill({"reply-call-body": '{"isError": true, "content": []}'}).press().text
        assert "Took effect" in page.fill({"reply-call-body": '{"content": []}'}).press().text
        assert crm.requests == []


def test_a_function_is_saved_as_it_is_and_tried_once_it_has_a_schema(page):
    applied('tools = [{ name = "refund", runs_in = "billing-agent", approver_group = "Finance" }]')
    client, address, tool = page.client, reverse("try_tool", args=["refund"]), Declaration.objects.filter(name="refund")
    assert "once its function has stated its arguments" in client.get(address, follow=True).text
    accepted = {"description": "", "fingerprint": "f", "lookup": True, "undo": True}
    tool.update(schema='{"type": "object"}', accepted=json.dumps(accepted))
    before = list(tool.values())
    assert Form(client, url(tool.get()), "declaration_form").press().saved and list(tool.values()) == before
    said = plain(Form(client, address).press().text)
    assert "The function runs in the process of billing-agent" in said and "finance-manager" in said
