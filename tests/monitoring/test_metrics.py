import json
import logging
from contextlib import suppress

import pytest
from django.contrib.auth.models import Group
from django.db import Error, IntegrityError, transaction

from audit import sealing
from opsconsole.monitoring import totals
from opsconsole.monitoring.logs import JsonFormatter
from opsconsole.operations.control import cancellation
from outbox import heartbeat
from tests.office import at_once, later, step
from tests.receiver import answer, drop

pytestmark = pytest.mark.usefixtures("billing")


@pytest.mark.parametrize("configured", ["", "a token for the scraper"])
def test_metrics_need_the_token_or_an_overseer(client, office, settings, configured):
    settings.METRICS_TOKEN = configured
    for header in ("", "Bearer", "Bearer ", "Bearer ç", f"Bearer {office.token}", f"Basic {configured}"):
        assert client.get("/metrics", headers={"Authorization": header}).status_code == 401
    for user, status in ((office.manager, 401), (office.operator, 200)):
        client.force_login(user)
        assert client.get("/metrics").status_code == status


def test_outcomes_calls_and_retries_are_counted_and_retries_logged(office, receiver, scrape, caplog):
    office.offer(step())
    office.work(office.propose())
    assert not caplog.records
    receiver.script("/charge", answer(429), answer(429))
    retried = office.work_for(office.propose(), minutes=5)
    lines = [json.loads(JsonFormatter().format(record)) for record in caplog.records]
    assert [(line["operation"], line["attempt"], line["outcome"], "retry_at" in line) for line in lines] == [
        (str(retried.id), 1, "not_applied", True),
        (str(retried.id), 2, "not_applied", True),
        (str(retried.id), 3, "applied", False),
    ]
    receiver.script("/charge", answer(422))
    office.work(office.propose())
    now = scrape()
    assert [now("operations_total", outcome=each) for each in ("completed", "failed", "rejected")] == [2, 1, 0]
    assert (now("calls_total"), now("calls_total", outcome="not_applied"), now("call_seconds_count")) == (5, 2, 5)
    assert (now("retries_total"), now("retries_total", outcome="applied")) == (2, 1)


def test_what_is_compensated_because_it_was_cancelled_counts_as_undone(office, receiver, scrape):
    office.offer(step(undo="resend"), step("book"))
    receiver.script("/book", answer(429, headers={"Retry-After": "600"}))
    office.work(cancellation.cancel(office.work(office.propose()).id, office.clerk.actor))
    assert [scrape()("operations_total", outcome=each) for each in ("undone", "compensated")] == [1, 0]


def test_what_is_rolled_back_is_not_counted(office, scrape):
    office.offer(step(), risk="medium")
    operation = office.propose()
    with suppress(ZeroDivisionError), transaction.atomic():
        cancellation.cancel(operation.id, office.clerk.actor)
        raise ZeroDivisionError
    assert scrape()("operations_total") == 0
    office.reject(operation)
    assert scrape()("operations_total", outcome="rejected") == 1


def test_no_count_is_lost_in_a_race_or_while_the_database_refuses(scrape, monkeypatch):
    def work():
        for _ in range(20):
            totals.observe("request_seconds", "rest", 0.5)
            totals.observe("request_seconds", "rest", 100)
            totals.share()

    assert at_once(*[work] * 4) == [None] * 4
    totals.observe("request_seconds", "rest", 0.5)
    with monkeypatch.context() as patch, pytest.raises(Error):
        patch.setattr(totals, "ADD", totals.ADD.replace("monitoring_total", "no_such_table"))
        totals.share()
    now = scrape()
    assert [now("request_seconds_bucket", le=bound) for bound in ("0.25", "0.5", "+Inf")] == [0, 81, 161]
    assert now("request_seconds_sum") == 8040.5


def test_a_silent_stall_shows_in_readiness_metrics_and_on_the_dashboard(client, office, scrape, monkeypatch):
    ages = ("oldest_message_age_seconds", "oldest_approval_age_seconds", "oldest_unsealed_entry_age_seconds")
    sealing.checkpoint()
    assert list(map(scrape(), ages)) == [0, 0, 0]
    office.offer(step(), risk="medium")
    office.propose()
    office.approve(office.propose())
    with later(minutes=10):
        monkeypatch.setattr(heartbeat, "_written", {})
        heartbeat.beat(heartbeat.WORKER)  # alive, and consuming nothing
        now = scrape()
        assert all(600 <= now(age) < 900 for age in ages[1:])
        assert 600 <= now(ages[0], destination="billing") < 900
        assert now("pulse_age_seconds", duty="worker") < 300 < now("pulse_age_seconds", duty="sweep")
        assert client.get("/readyz").json()["backlog_seconds"] >= 600
        client.force_login(office.operator)
        assert "The oldest message for billing has been due for 10 minutes." in client.get("/").text


def test_doubt_an_open_breaker_and_a_broken_log_show(office, receiver, scrape):
    office.destination(receiver.url, breaker_failures=1)
    office.offer(step(recovery="resend"))
    receiver.script("/charge", drop(apply=True))
    office.work(office.propose())
    assert scrape()("audit_broken") == 0
    sealing.raise_alarm("An entry is missing.")
    now = scrape()
    assert now("open_operations", state="uncertain") == now("audit_broken") == 1
    assert now("breaker_state", destination="billing", state="open") == now("breaker_state", destination="billing") == 1


def test_a_log_line_has_neither_a_row_nor_a_mailbox(db):
    name = "Zorluoglan"
    with pytest.raises(IntegrityError) as raised:
        Group.objects.bulk_create([Group(name=name), Group(name=name)])
    error, saw = raised.value, f"SMTP 550; refused: isil.{name}@example.com (550)"
    record = {"msg": f"{error} {error!r}", "saw": saw, "exc_info": (type(error), error, None), "levelname": "ERROR"}
    line = JsonFormatter().format(logging.makeLogRecord(record))
    assert name in str(error) and name not in line
    assert "auth_group_name_key" in line and "refused: ••••@example.com (550)" in line


def test_a_log_line_is_one_line_of_masked_json():
    secret = "\nops_" + "a" * 30 + " \ud800"
    line = JsonFormatter().format(logging.makeLogRecord({"msg": secret, "saw": secret, "levelname": "ERROR"}))
    assert "\n" not in line
    assert json.loads(line)["message"] == json.loads(line)["saw"] == "\n•••• \\ud800"
