import os
import subprocess
import sys
from urllib.parse import urlsplit

import psycopg
import pytest
from django.db import connection

from audit.entries import COMMAND_LINE
from opsconsole.connectors import ledger, syncs
from opsconsole.connectors.models import Page, Sync
from opsconsole.legalops.models import Contract
from opsconsole.people.models import Notification
from opsconsole.tools import Invalid
from outbox.models import Breaker, Message
from tests.connectors.commands import NUMBERED, declare, sync
from tests.connectors.source import PERIODS, Source
from tests.office import at_once, later, step

LINKED = {"path": "/contracts?period={partition}&size={size}"}
CURSORS = {"path": "/contracts?after={cursor}&period={partition}&size={size}", "next": "meta.next"}
LEDGER = "/admin/connectors/connector/register/ledger/"


@pytest.fixture
def source(office):
    with Source() as source:
        office.destination(source.url, "source", backoff_seconds=0.001, timeout_seconds=3)
        yield source
        source.shutdown()


@pytest.fixture
def small(source):
    """Six rows a period, and no failures."""
    source.rows = 6
    source.failures.clear()
    return source


def reasons(summary):
    assert not summary["complete"]
    return " ".join(gap["reason"] for gap in summary["missing"])


@pytest.mark.parametrize(
    ("size", "pages", "done", "rows", "calls"),
    [pytest.param(25, 96, 83, 2075, 112, marks=pytest.mark.slow), (50, 48, 39, 1950, 60), (100, 24, 20, 2000, 30)],
)
def test_without_retries_gaps_are_told_and_later_runs_fetch_only_them(office, source, size, pages, done, rows, calls):
    admin = office.user("admin", roles=["admin"])
    declare(partitions=PERIODS, page_size=size)
    first = sync()
    assert (first["complete"], first["pages_expected"], first["pages_done"]) == (False, pages, done)
    assert first["rows"] == Contract.objects.count() == rows
    assert first["calls"] == len(source.calls) == pages
    assert Notification.objects.get(kind="sync_gap").user == admin
    sync()
    assert source.calls[pages:] == [(gap["partition"], gap["page"]) for gap in first["missing"]]
    whole = {"complete": True, "rows": 2400, "pages_expected": pages, "pages_done": pages, "calls": calls}
    assert sync() == whole | {"missing": []}


def test_killed_in_the_ninth_partition_it_ends_with_every_row_and_within_quota(source):
    declare("{ calls = 8, seconds = 0.7 }", partitions=PERIODS, page_size=50, retries=5)
    url = urlsplit(os.environ["DATABASE_URL"])._replace(path=f"/{connection.settings_dict['NAME']}").geturl()
    program = "import django.core.management as m; m.execute_from_command_line(['', 'sync', 'register'])"
    child = subprocess.Popen([sys.executable, "-c", program], env=os.environ | {"DATABASE_URL": url})
    source.tamper = lambda period, page, *_: child.kill() if (period, page) == ("2026-09", 2) else None
    assert child.wait(120) == -9
    assert Contract.objects.count() == ledger.summary(Sync.objects.get())["rows"] < 2400
    summary = sync()
    assert (summary["complete"], summary["rows"], Contract.objects.count()) == (True, 2400, 2400)
    assert summary["calls"] == len(source.calls) == 61
    assert source.most_calls_within(0.7) <= 8


def test_commands_side_by_side_share_the_quota_and_waiting_spends_no_retry(small):
    declare("{ calls = 2, seconds = 0.5 }", partitions=PERIODS[:2])
    sync_id = syncs.start("register", COMMAND_LINE).pk
    assert [each["complete"] for each in at_once(sync, sync)] == [True, True]
    assert ledger.summary(Sync.objects.get(pk=sync_id))["calls"] == 6
    assert small.most_calls_within(0.5) <= 2


@pytest.mark.parametrize("paging", [LINKED, CURSORS, {"total": ""}])
def test_each_kind_of_paging_resumes_at_its_checkpoint(small, paging):
    declare(**paging)
    small.failures[1, 1] = 1
    assert reasons(sync()) == "HTTP 503"
    assert sync()["complete"]
    assert Contract.objects.count() == 6
    assert small.calls.count(("2026-01", 0)) == 1


@pytest.mark.parametrize(
    ("keys", "tamper", "reason"),
    [
        ({}, lambda period, page, reply, headers: 404, "HTTP 404"),
        ({}, lambda period, page, reply, headers: headers.update({"Content-Length": 9999}), "cut short"),
        ({}, lambda period, page, reply, headers: reply.update(pad="x" * 2**23), "over 8 MiB"),
        ({}, lambda period, page, reply, headers: reply.update(items=[]), "0 rows instead of 2"),
        ({}, lambda period, page, reply, headers: reply.update(total=10**8), "max_pages"),
        ({}, lambda period, page, reply, headers: reply.update(total=6 + page % 2), "row count changed"),
        ({}, lambda period, page, reply, headers: reply["items"][0].update(number="X"), "on two pages"),
        ({}, lambda period, page, reply, headers: reply["items"][0].update(title="\0"), "neither text"),
        ({"total": ""}, lambda period, page, reply, headers: reply.update(items=[{"number": 1}]), "repeats"),
        ({"total": ""}, lambda period, page, reply, headers: reply.update(items=[]), "empty"),
        (CURSORS, lambda period, page, reply, headers: reply.update(meta={"next": "1"}), "circle"),
        (CURSORS, lambda period, page, reply, headers: reply.update(meta={}), "2 rows instead of 6"),
        (
            CURSORS | {"max_pages": 4},
            lambda _, page, reply, headers: reply.update(meta={"next": page + 1}),
            "max_pages",
        ),
    ],
)
def test_a_misbehaving_source_is_bounded_and_never_complete(small, keys, tamper, reason):
    declare(**keys)
    small.tamper = tamper
    assert reason in reasons(sync())
    assert len(small.calls) <= 4
    small.tamper = lambda *_: None
    assert sync()["complete"]


def test_a_link_to_another_server_is_not_followed(small):
    declare(**LINKED)
    with Source() as other:
        link = f'<{other.url}/contracts?period=2026-01&size=2&page=1>; rel="next"'
        small.tamper = lambda period, page, reply, headers: headers.update(Link=link)
        assert "leaves the destination" in reasons(sync())
        other.shutdown()
    assert other.calls == []


def test_a_page_may_be_longer_than_a_reply_that_is_kept(small):
    declare()
    small.tamper = lambda period, page, reply, headers: reply["items"][0].update(clause="x" * 100_000)
    assert sync()["complete"]


def test_date_order_is_settled_by_any_page_or_configured_and_never_guessed(small):
    dates = ["03/04/2031"] * 3
    small.tamper = lambda period, page, reply, headers: reply["items"][0].update(end_date=dates[page])
    declare()
    assert "could be day first or month first" in reasons(sync())
    assert not Contract.objects.exists()
    dates[1] = "03/25/2031"
    assert sync()["complete"]
    assert (Contract.objects.get(number="2026-01-0").end_date.month, Contract.objects.count()) == (3, 6)
    dates[1] = dates[0]
    declare(date_order="dmy")
    assert sync()["complete"]
    assert Contract.objects.get(number="2026-01-0").end_date.month == 4


def test_pages_that_disagree_about_a_contract_are_not_merged(small):
    small.tamper = lambda _, page, reply, headers: reply["items"][0].update(number="X", end_date=f"203{page}-01-01")
    declare()
    sync()
    contract = Contract.objects.get(number="X")
    assert contract.end_date is None
    assert "disagree" in str(contract.unread["end_date"])


def test_a_private_address_ends_the_run_at_once_and_counts_as_no_call(office, small, caplog):
    office.destination(small.url, "source", allow_private=False)
    declare(partitions=PERIODS[:2], retries=5)
    summary = sync()
    assert ("set allow_private" in reasons(summary), summary["calls"], small.calls) == (True, 0, [])
    assert not caplog.records
    office.destination(small.url, "source")
    assert sync()["complete"]


def test_the_command_leaves_other_work_alone(office, small, billing, receiver):
    office.offer(step(), step("other", destination="source"))
    office.propose()
    declare()
    assert sync()["complete"]
    assert Message.objects.get().tries == 0


def test_workers_run_it_on_schedule(office, small):
    declare(every_minutes=60)
    for minutes, states in [(0, ["complete"]), (30, ["complete"]), (62, ["complete"] * 2)]:
        with later(minutes=minutes):
            office.work()
        assert [each.state for each in Sync.objects.all()] == states


def test_a_worker_does_not_wait_for_the_import_of_a_file(office, small):
    declare()
    syncs.start("register", COMMAND_LINE)
    with psycopg.connect(**connection.get_connection_params()) as importer:
        importer.execute("SELECT pg_advisory_xact_lock(hashtext('legalops.import'))")
        office.dispatcher.drain()
    assert not Page.objects.exclude(state="pending").exists()
    with later(minutes=1):
        office.dispatcher.drain()
    assert Sync.objects.get().state == "complete"


@pytest.mark.parametrize(
    "keys", [{"path": "/c?p={0}"}, {"partitions": []}, {"quota": "8"}, {"quota": "{ calls = 0 }"}, {"next": "next"}]
)
def test_a_bad_declaration_is_refused(source, keys):
    with pytest.raises(Invalid, match=r"connector 'register': (path|partitions|quota)"):
        declare(**keys)


def test_columns_name_the_keys_of_the_source(small):
    def nest(period, page, reply, headers):
        for item in reply["items"]:
            item["contract"] = {"id": item.pop("number")}

    small.tamper = nest
    declare(columns='{ number = "contract.id" }')
    assert sync()["complete"]
    assert set(Contract.objects.values_list("number", flat=True)) == {f"2026-01-{n}" for n in range(6)}


@pytest.mark.parametrize("columns", ['"id"', '["id"]', '{ colour = "id" }', "{ number = 2027-01-01 }"])
def test_bad_columns_are_refused(source, columns):
    with pytest.raises(Invalid, match=r"connector 'register': columns: Give (a table|the source's key)"):
        declare(columns=columns)


def test_the_ledger_shows_gaps_and_only_an_admin_resumes(office, small, client):
    declare()
    small.failures[1, 1] = 1
    sync()
    client.force_login(office.user("auditor", roles=["auditor"]))
    assert "HTTP 503" in client.get(LEDGER).text
    assert client.post(LEDGER).status_code == 403
    client.force_login(office.user("admin", roles=["admin"]))
    assert "Incomplete" in client.get(LEDGER.replace("ledger", "change")).text
    client.post(LEDGER)
    office.work()
    assert "Complete: every page" in client.get(LEDGER).text


def test_an_admin_adds_a_connector_with_the_form_as_it_is_offered(office, small, client):
    client.force_login(office.user("admin", roles=["admin"]))
    address = "/admin/connectors/connector/add/"
    form = client.get(address).context["adminform"].form
    offered = {field.name: field.value() for field in form if field.value() is not None}
    given = {"name": "register", "destination": "source", "path": NUMBERED, "partitions": "2026-01, 2026-02"}
    assert client.post(address, offered | given).status_code == 302
    assert sync()["rows"] == 12


def test_a_page_that_always_fails_neither_opens_the_breaker_nor_stops_the_rest(small):
    small.failures[1, 0] = 100
    declare(partitions=PERIODS[:2], retries=7)
    summary = sync()
    assert summary["missing"] == [{"partition": "2026-01", "page": 0, "reason": "HTTP 503"}]
    assert (summary["rows"], summary["calls"]) == (10, 13)
    assert not Breaker.objects.exclude(opened_at=None).exists()


def test_the_command_stops_at_a_source_that_is_down_and_resumes_later(office, small):
    office.user("admin", roles=["admin"])
    office.destination(small.url, "source", breaker_failures=2, breaker_reset_seconds=0.1)
    small.tamper = lambda *_: 500
    declare(partitions=PERIODS[:4], retries=5)
    assert not sync()["complete"]
    assert Breaker.objects.get().opened_at
    assert Notification.objects.filter(kind="sync_gap").count() == 1
    small.tamper = lambda *_: None
    assert sync()["rows"] == 24


def test_only_a_page_that_is_asked_for_again_is_reported_as_a_retry(office, small, caplog):
    small.failures[1, 1] = 1
    declare(retries=1)
    syncs.start("register", COMMAND_LINE)
    office.work_for(rounds=3, seconds=3)
    logged = [(each.message, each.attempt) for each in caplog.records if each.name == "opsconsole.calls"]
    assert (len(small.calls), logged) == (4, [("A call failed", 1), ("A retry succeeded", 2)])
