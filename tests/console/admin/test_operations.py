"""Operations, requests for approval and decisions in the admin."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from approvals.models import Decision
from opsconsole.console import pages
from opsconsole.operations.models import Operation
from tests.office import step

OPERATIONS, APPROVALS, DECISIONS = TABLES = (
    "/admin/operations/operation/",
    "/admin/approvals/approval/",
    "/admin/approvals/decision/",
)
IBAN = "TR330006100519786457841326"


def titles(client, path, **query):
    return [each.title.removeprefix("Pay ") for each in client.get(path, query).context["cl"].result_list]


def suggested(client, app, model, field, term=""):
    query = {"app_label": app, "model_name": model, "field_name": field, "term": term}
    return [each["id"] for each in client.get("/admin/autocomplete/", query).json()["results"]]


def row_pages(operation):
    decision = Decision.objects.get(approval=operation.approval_id)
    return f"{APPROVALS}{operation.approval_id}/change/", f"{DECISIONS}{decision.pk}/change/"


@pytest.fixture
def decided(office):
    office.offer(step(), risk="medium", business_key=("invoice",))
    approved, rejected, _waiting = (office.propose(arguments={"invoice": name}) for name in ("ışık", "no", "open"))
    office.approve(approved)
    office.reject(rejected, f"Paid by hand to {IBAN}")
    return rejected


def test_filters_and_search(office, decided, client_of):
    clerk = client_of(office.clerk)
    assert titles(clerk, OPERATIONS) == titles(clerk, APPROVALS) == ["open", "no", "ışık"]
    assert titles(clerk, OPERATIONS, state="awaiting_approval") == titles(clerk, APPROVALS, state="open") == ["open"]
    assert titles(clerk, OPERATIONS, risk="high") == titles(clerk, OPERATIONS, state="\0") == []
    assert (titles(clerk, DECISIONS, approves=1), titles(clerk, DECISIONS, approves=0)) == (["ışık"], ["no"])
    for table in TABLES:
        assert titles(clerk, table, q="ISIK") == ["ışık"]
        assert titles(clerk, table, q=decided.id) == ["no"]
        assert titles(clerk, table, q=office.agent.name) == titles(clerk, table)
        assert titles(clerk, table, q="a " * 200) == []
    assert clerk.get(f"{OPERATIONS}{decided.id}/change/").url == decided.get_absolute_url()


def test_a_reason_is_masked_and_cannot_be_searched(office, decided, client_of):
    auditor = client_of(office.user("auditor", roles=["auditor"]))
    for address in row_pages(decided):
        text = auditor.get(address).text
        assert "Paid by hand to" in text and IBAN not in text and 'name="_save"' not in text
    assert titles(auditor, DECISIONS, q=IBAN) == []


def test_the_reason_given_to_an_earlier_request_is_masked_whole(office, decided, client_of):
    earlier = row_pages(decided)
    Operation.objects.filter(pk=decided.pk).update(approval=Operation.objects.latest("id").approval)
    for address in earlier:
        text = client_of(office.clerk).get(address).text
        assert "Pay no" in text and "Paid by hand" not in text


def test_an_outsider_finds_nothing_and_a_repeater_only_the_operation(office, decided, client_of):
    user = office.user("burak")
    client = client_of(user)
    assert [titles(client, table) + titles(client, table, q=decided.id) for table in TABLES] == [[], [], []]
    assert suggested(client, "operations", "key", "operation") == []

    office.propose(arguments={"invoice": "no"}, token=office.add_agent("his-agent", sponsor=user)[1])
    assert [titles(client, table) for table in TABLES] == [["no"], [], []]
    assert office.agent.name not in client.get(OPERATIONS).text
    assert office.agent.name in client_of(office.clerk).get(OPERATIONS).text
    assert [client.get(address).url for address in row_pages(decided)] == ["/admin/"] * 2
    assert suggested(client, "operations", "key", "operation") == [str(decided.id)]
    assert suggested(client, "operations", "key", "operation", office.agent.name) == []
    assert suggested(client, "operations", "key", "operation", "\0") == []
    assert suggested(client, "approvals", "decision", "approval") == []
    assert len(suggested(client_of(office.clerk), "approvals", "decision", "approval")) == 3


def test_the_address_cannot_filter_or_sort_by_anything_else(office, decided, client_of):
    clerk = client_of(office.clerk)
    probes = ("shown__contains", "requester", "agent__name", "reason", "user__password__gt", "state__regex", "panel")
    for table in TABLES:
        assert {clerk.get(table, {probe: "("}).status_code for probe in probes} == {400}
        assert all(titles(clerk, table, o=column) == titles(clerk, table) for column in range(-4, 5))


def test_no_list_counts_its_table_and_each_goes_back_a_stretch_at_a_time(office, decided, client_of, monkeypatch):
    monkeypatch.setattr(pages, "STRETCH", 1)
    clerk = client_of(office.clerk)
    for table, older in zip(TABLES, ("no", "no", "ışık"), strict=True):
        with CaptureQueriesContext(connection) as made:
            first = clerk.get(table)
        assert [each for each in made if "COUNT(" in each["sql"] and "LIMIT" not in each["sql"]] == []
        assert "Look further back" in first.text
        assert titles(clerk, table, before=first.context["cl"].older) == [older]
    assert titles(clerk, OPERATIONS, state="processing") == ["ışık"]


def test_keys_move_through_the_list(office, decided, client_of, page, live_server):
    session = client_of(office.clerk).cookies["sessionid"]
    page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
    page.goto(f"{live_server.url}/operations/")
    for key in "jjjk":
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="Pay no")).to_be_focused()
    page.keyboard.press("/")
    expect(page.locator("#searchbar")).to_be_focused()
