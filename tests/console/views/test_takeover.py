"""What an operator can say about an operation or a dead letter, through the pages."""

import pytest
from django.utils.html import strip_tags

from audit.models import Entry
from outbox.models import Message
from tests.console.forms import act, decide, hidden, read
from tests.office import actions, fresh, step
from tests.receiver import answer, drop


@pytest.fixture
def operator(office, client_of):
    return client_of(office.operator)


@pytest.fixture
def dead_letter(office, receiver, mail):
    """The mail that tells the requester of a failure, refused for good."""
    receiver.script("/charge", answer(422))
    mail.script("RCPT", "550 No such user")
    office.offer(step())
    office.work(office.propose())
    return Message.objects.get(dead_at__isnull=False)


def resolve(client, operation, verdict):
    page = read(client, operation)
    assert f'name="verdict" value="{verdict}"' in page
    form = {"verdict": verdict, "reason": "Checked in billing", "seen": hidden(page, "seen")}
    assert act(client, operation, "resolve", **form).status_code == 302
    return form


def test_an_operator_takes_over_and_says_what_happened(office, receiver, client_of, operator, stuck):
    assert "Not taken" in operator.get("/takeover/").text
    act(operator, stuck, "take")
    assert "Taken by operator" in operator.get("/takeover/").text
    page = read(operator, stuck)
    assert f"POST {receiver.url}/charge" in page
    form = {"verdict": "happened", "reason": "Seen in billing", "seen": hidden(page, "seen"), "reply": '{"id": 7}'}
    for wrong, status in [({"seen": "old"}, 409), ({"reason": " "}, 422), ({"verdict": "guess"}, 422)]:
        assert act(operator, stuck, "resolve", **form | wrong).status_code == status
    for action in ("take", "resolve"):
        assert act(client_of(office.manager), stuck, action, **form).status_code == 403
    assert act(operator, stuck, "resolve", **form).status_code == 302
    assert (fresh(stuck).state, fresh(stuck).result) == ("completed", {"charge": {"id": 7}})
    assert len(receiver.effects) == 1


@pytest.mark.parametrize(
    ("verdict", "state", "calls"),
    [
        ("send_again", "completed", ["/charge", "/charge"]),
        ("compensate", "compensated", ["/charge", "/undo-charge"]),
        ("abandon", "abandoned", ["/charge"]),
    ],
)
def test_a_verdict_is_carried_out_once_and_empties_the_queue(office, receiver, operator, stuck, verdict, state, calls):
    form = resolve(operator, stuck, verdict)
    assert act(operator, stuck, "resolve", **form).status_code == 409
    assert office.work_for(stuck, rounds=2, minutes=5).state == state  # an undo waits out the settle window
    assert [request.path for request in receiver.requests] == calls
    assert actions(stuck).count(f"takeover.{verdict}") == 1
    assert "Checked in billing" in read(operator, stuck)
    assert "Nothing needs a person" in operator.get("/takeover/").text


def test_a_refused_verdict_keeps_what_was_chosen(operator, stuck):
    form = {"verdict": "abandon", "reason": " ", "seen": hidden(read(operator, stuck), "seen")}
    assert 'value="abandon" required checked' in act(operator, stuck, "resolve", **form).text
    assert "required checked" not in act(operator, stuck, "resolve", **form | {"seen": "old", "reason": "Why"}).text


def test_a_high_risk_step_is_sent_again_only_after_an_approver_agrees(office, receiver, client_of, operator):
    office.offer(step(), risk="high")
    receiver.script("/charge", drop(apply=False))
    operation, manager = office.work(office.approve(office.propose())), client_of(office.manager)
    resolve(operator, operation, "send_again")
    assert (office.work(operation).state, len(receiver.requests)) == ("needs_human", 1)
    assert operation.get_absolute_url() in manager.get("/approvals/").text
    page = read(manager, operation)
    assert "it may happen twice" in page
    assert decide(manager, operation, digest=hidden(page, "digest")).status_code == 302
    assert (office.work(operation).state, len(receiver.effects)) == ("completed", 1)
    assert len({request.key for request in receiver.requests}) == 1


def test_the_evidence_holds_what_came_back_and_what_look_ups_said(office, receiver, operator):
    office.offer(step(recovery="lookup"))
    receiver.script("/charge", answer(500, body={"error": "<b>ledger locked</b>"}))
    operation = office.work_for(office.propose(), minutes=10)
    assert operation.state == "needs_human"
    page = read(operator, operation)
    for shown in ("Outcome unknown", "&lt;b&gt;ledger locked", "Look-up of “charge”", f"GET {receiver.url}/charge/"):
        assert shown in page


@pytest.mark.parametrize(("action", "mails", "entry"), [("retry", 1, "retried"), ("drop", 0, "dropped")])
def test_a_dead_letter_is_tried_again_or_dropped(office, mail, client_of, operator, dead_letter, action, mails, entry):
    url, form = f"/takeover/messages/{dead_letter.id}/", {"action": action, "reason": "The mailbox exists now"}
    page = operator.get("/takeover/").text
    assert url in page and "550" in page and f"could not be mailed to {office.clerk.email}" in strip_tags(page)
    auditor = client_of(office.user("auditor", roles=["auditor"]))
    assert url not in auditor.get("/takeover/").text
    assert auditor.post(url, form).status_code == 403
    assert [operator.post(url, form | wrong).status_code for wrong in ({"reason": ""}, {"action": ""})] == [422, 422]
    assert [operator.post(url, form).status_code for _ in range(2)] == [302, 409]
    office.work()
    assert [each.recipients for each in mail.messages].count([office.clerk.email]) == mails
    assert Entry.objects.filter(action=f"dead_letter.{entry}").count() == 1
    assert "Nothing needs a person" in operator.get("/takeover/").text


def test_other_staff_see_neither_queue_nor_pauses(office, client_of):
    manager = client_of(office.manager)
    assert [manager.get(url).status_code for url in ("/takeover/", "/pauses/")] == [403, 403]


def test_a_dead_letter_shows_no_token_iban_or_card(operator, dead_letter):
    iban, card, token = "DE89370400440532013000", 4111111111111111, "ops_" + "x" * 30
    payload = {"source": "bank", "body": {"type": "payment.returned", "to": [iban], "card": card, token: 1}}
    Message.objects.filter(pk=dead_letter.pk).update(topic="inbox", payload=payload, error=f"No account {iban}")
    page = operator.get("/takeover/").text
    assert "payment.returned" in page and page.count("••••3000") == 2
    assert not [each for each in (iban, str(card), token[4:]) if each in page]
