"""The product as a whole: real servers, workers, sockets and a browser."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import requests

from opsconsole.launcher.locks import wait_until
from tests.acceptance.story import CONTRACT, PASSWORD, Team, task_mails
from tests.mailserver import MailServer
from tests.stack import Stack


@pytest.fixture(scope="module")
def mail():
    with MailServer() as server:
        yield server


@pytest.fixture(scope="module")
def team(mail, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("story"), env={"EMAIL_URL": mail.url}) as stack:
        yield Team(stack)


def open_as_manager(page, operation):
    page.set_default_timeout(60_000)
    page.goto(operation["url"])
    page.fill("[name=username]", "legal-manager")
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(operation["url"])


def test_twenty_proposals_and_one_click_make_one_task_and_one_mail(team, mail, page):
    mailed = len(task_mails(mail))
    with ThreadPoolExecutor(20) as threads:
        answers = list(threads.map(lambda _: team.propose(key="op_7fa8b1d2"), range(20)))
        assert sorted(answer.status_code for answer in answers) == [200] * 19 + [201]
        assert len({answer.json()["id"] for answer in answers}) == 1
        operation = answers[0].json()
        assert team.outcome(operation, wait=0.2)["state"] == "awaiting_approval"
        waiting = threads.submit(team.outcome, operation)

        open_as_manager(page, operation)
        for shown in (
            "Yenileme kararını değerlendir",
            "Hukuk Operasyon",
            "Madde 12",
            "renews by itself",
            "Send a mail",
        ):
            assert shown in page.inner_text("#operation")
        page.click("[name=decision][value=approve]")
        assert waiting.result()["state"] == "completed"

    [task] = team.get(f"/tasks?contract={CONTRACT}")["items"]
    again = team.propose(key="op_7fa8b1d2")
    assert (again.status_code, again.headers["Idempotent-Replayed"]) == (200, "true")
    assert again.json()["result"] == {"task": task["number"]}
    assert len(task_mails(mail)) == mailed + 1


def test_with_the_mail_server_stopped_the_operation_waits_says_why_and_completes_by_itself(team, mail, page):
    mailed, operation = len(task_mails(mail)), team.propose("B").json()
    mail.stop()
    team.approve(operation)
    assert wait_until(lambda: "mail keeps failing" in team.outcome(operation, wait=0.2)["message"], 60)
    waiting = team.outcome(operation, wait=0)
    assert waiting["state"] == "waiting" and waiting["result"]["task"]
    open_as_manager(page, operation)
    page.locator("#operation > [role=status]", has_text="mail keeps failing").wait_for()
    with ThreadPoolExecutor(1) as thread:  # this one runs Playwright's event loop
        thread.submit(mail.start).result()
    page.get_by_text("Everything has been done.").wait_for()
    assert team.outcome(operation)["state"] == "completed"
    assert len(task_mails(mail)) == mailed + 1


def test_an_approval_is_carried_out_while_redis_is_frozen_and_after_it_is_emptied(team):
    first, second = team.propose("C").json(), team.propose("D").json()
    os.kill(valkey := team.stack.pid("valkey"), signal.SIGSTOP)
    try:
        team.approve(first)
        assert team.outcome(first)["state"] == "completed"
    finally:
        os.kill(valkey, signal.SIGCONT)
    team.approve(second)
    redis.Redis.from_url(team.stack.redis_url).flushall()
    assert team.outcome(second)["state"] == "completed"
    assert requests.get(f"{team.stack.url}/readyz", timeout=60).json()["stalled"] == []


@pytest.mark.parametrize("chunked", [False, True])
def test_a_huge_body_is_413(team, chunked):
    body = [b" " * 2**20] * 5
    headers = team.headers | {"Idempotency-Key": "k"}
    answer = requests.post(
        f"{team.stack.url}/api/v1/operations", iter(body) if chunked else b"".join(body), headers=headers
    )
    assert (answer.status_code, answer.json()["code"]) == (413, "too_large")


def test_the_api_documents_itself_and_names_a_wrong_method(team):
    assert "swagger" in requests.get(f"{team.stack.url}/api/v1/docs", timeout=60).text
    answer = requests.delete(f"{team.stack.url}/api/v1/tools", headers=team.headers, timeout=60)
    assert (answer.status_code, answer.json()["detail"]) == (405, "Use GET.")
