"""What pages and notifications say of doubts, duplicates and stuck undos, and how operators answer."""

import re
from pathlib import Path

import pytest
from django.utils.html import strip_tags
from opsconsole_client import Console
from playwright.sync_api import expect

from audit.entries import WORKER
from opsconsole.operations.control import takeover
from opsconsole.operations.steps import calls, receiver_reports
from opsconsole.people.models import User
from opsconsole.store.change import Change
from tests.console.forms import act, hidden, read
from tests.office import actions, fresh, later, step
from tests.receiver import answer, drop

SEVERAL = "/takeover/several/"


@pytest.fixture
def operator(office, client_of):
    return client_of(office.operator)


def disputed(office, receiver, invoice):
    """It failed, and then its receiver reported that it took effect."""
    receiver.script("/charge", answer(422, apply=True))
    operation = office.work(office.propose(arguments={"invoice": invoice}))
    with Change() as change:
        receiver_reports.hear(
            change, WORKER, receiver_reports.ReceiverReport("billing", calls.key_of(operation, "charge"), applied=True)
        )
    return fresh(operation)


def stuck_undo(office, receiver):
    original = office.work(office.propose(arguments={"invoice": "U-1"}))
    receiver.script("/undo-charge", drop(apply=False))
    asked = office.propose("undo_operation", {"operation": str(original.id), "reason": "Paid in error"})
    return office.work(office.approve(asked))


def items(page):
    return re.findall(r'name="item" value="([^"]+)"', page)


def test_a_page_in_doubt_claims_nothing_until_an_operator_puts_it_right(office, receiver, client_of, operator):
    office.offer(step(), step("book"))
    operation = disputed(office, receiver, "A-1")
    clerk = client_of(office.clerk)
    assert "nothing happened" not in read(clerk, operation) and "In doubt" in clerk.get("/operations/").text
    assert "Put the record right" not in read(clerk, operation)
    page = read(operator, operation)
    assert re.findall(r'name="verdict" value="(\w+)"', page) == ["took_effect", "no_effect"]
    form = {"verdict": "took_effect", "reason": "On the statement", "seen": hidden(page, "seen"), "leg": ":"}
    for wrong in ({"reason": " "}, {"leg": "refund"}, {"leg": "\0"}, {"reply": "{}"}):
        assert act(operator, operation, "resolve", **form | wrong).status_code == 422
    assert [act(operator, operation, "resolve", **form).status_code for _ in range(2)] == [302, 409]
    page = read(clerk, operation)
    assert "Everything has been done." in page and "recorded that “every step” took effect" in page


def test_the_client_reads_the_doubt_and_then_the_correction(office, receiver, live_server):
    office.offer(step())
    operation, console = disputed(office, receiver, "A-1"), Console(live_server.url, office.token)
    before = console.operation(str(operation.id))
    office.resolve(operation, "took_effect")
    after = console.operation(str(operation.id))
    assert [(each.state, each.in_doubt) for each in (before, after)] == [("failed", True), ("completed", False)]


def test_many_alike_are_answered_at_once_and_one_that_changed_is_left(office, receiver, operator):
    office.offer(step(undo="human"))
    alike, other = [disputed(office, receiver, f"A-{n}") for n in range(3)], stuck_undo(office, receiver).undoes
    assert operator.get("/takeover/").text.count("Answer all like this") == 3
    assert "No answer fits" in operator.get(SEVERAL, {"item": [alike[0].id, other.id]}).text
    form = {"item": items(operator.get(SEVERAL, {"like": alike[0].id}).text), "verdict": "took_effect", "reason": "Why"}
    for wrong in ({"reason": ""}, {"verdict": "guess"}, {"item": "x"}, {"item": form["item"] * 100}):
        assert operator.post(SEVERAL, form | wrong).status_code == 422
    office.resolve(alike[2], "no_effect")
    response = operator.post(SEVERAL, form)
    assert response.status_code == 409 and "You answered for 2 operations" in response.text and "A-2" in response.text
    assert [fresh(each).state for each in alike] == ["completed", "completed", "failed"]
    assert actions(alike[0]).count("takeover.took_effect") == 1 and list(takeover.queue()) == [other]


def test_a_stuck_undo_says_so_on_its_page_and_in_the_queue(office, receiver, operator):
    office.offer(step(undo="human"))
    undo = stuck_undo(office, receiver)
    page = read(operator, undo)
    assert "It has stopped until a person decides." in page and "Nobody knows whether a call took effect" in page
    assert "It is the undo that is stuck" in read(operator, undo.undoes)
    assert operator.get("/takeover/").text.count("About an undo") == 1


def test_pages_and_mail_about_a_duplicate_say_what_became_of_the_original(office, mail, client_of):
    office.offer(step())
    original = office.work(office.propose(arguments={"invoice": "A-1"}))
    duplicate, said = office.propose(arguments={"invoice": "A-1"}), f"{original.id}. That operation has completed"
    manager = client_of(office.manager)
    for page in (read(manager, duplicate), manager.get("/approvals/").text, manager.get("/notifications/").text):
        assert said in " ".join(strip_tags(page).split()) and "Nothing has happened" not in page
    with later(days=15):
        office.work()
        page = read(client_of(office.clerk), duplicate)
    assert said in page and "nothing happened" not in page
    [text] = [each.get_content() for each in mail.messages if each.recipients == [office.clerk.email]]
    assert said in text and "was not done" not in text


@pytest.mark.parametrize("language", ["en", pytest.param("tr", marks=pytest.mark.slow)])
def test_several_are_answered_in_a_browser(office, receiver, operator, live_server, page, pytestconfig, language):
    User.objects.filter(pk=office.operator.pk).update(language=language)
    office.offer(step(undo="human"), step("book", undo="human"))
    alike, undo = [disputed(office, receiver, f"A-{n}") for n in range(2)], stuck_undo(office, receiver)
    office.work(office.propose(arguments={"invoice": "D-1"}))
    duplicate = office.reject(office.propose(arguments={"invoice": "D-1"}), "A retry")
    page.context.add_cookies([{"name": "sessionid", "value": operator.session.session_key, "url": live_server.url}])

    def photograph(name):
        if folder := pytestconfig.getoption("screenshots"):
            page.screenshot(path=Path(folder, f"{name}-{language}.png"), full_page=True)

    for name, operation in {"doubt": alike[0], "undo": undo, "undone": undo.undoes, "duplicate": duplicate}.items():
        page.goto(live_server.url + operation.get_absolute_url())
        photograph(name)
    page.goto(live_server.url + "/takeover/")
    photograph("queue")
    page.locator("a[href*='?like=']").first.click()
    expect(page.locator("[name=item]:checked")).to_have_count(2)
    page.check("[value=took_effect]")
    page.fill("[name=reason]", "Both are on the bank's statement")
    photograph("several")
    page.locator("main .oc-primary").click()
    expect(page.locator(".oc-row-link")).to_have_count(1)
    assert [fresh(each).fate_of("charge") for each in alike] == ["applied", "applied"]
    page.goto(live_server.url + alike[0].get_absolute_url())
    photograph("corrected")
