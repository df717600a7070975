import threading

import pytest

from opsconsole.launcher.locks import wait_until
from opsconsole.operations.models import LookupProof
from opsconsole.tools import MAIL, Mail
from outbox.destinations import encrypted
from tests.mailserver import DROP
from tests.office import later, step
from tests.receiver import answer, apply_late, drop

pytestmark = pytest.mark.usefixtures("billing")


def posts(receiver):
    return [request for request in receiver.requests if request.method == "POST"]


@pytest.fixture
def proven(office, receiver):
    """A look-up step that has had its first success."""
    office.offer(step(recovery="lookup"))
    office.work(office.propose())
    assert LookupProof.objects.get().proven
    receiver.requests.clear()


def test_resend_repeats_the_key_until_the_receiver_answers(office, receiver):
    receiver.dedupe = True
    office.destination(receiver.url, backoff_seconds=3000)
    office.offer(step(recovery="resend"))
    receiver.script("/charge", drop(apply=True))
    operation = office.work(office.propose())
    assert operation.state == "uncertain"
    assert office.work_for(operation, hours=1).state == "completed"
    assert (len(posts(receiver)), len(receiver.effects)) == (2, 1)


def test_past_the_dedupe_window_a_person_decides(office, receiver):
    office.destination(receiver.url, backoff_seconds=3000)
    office.offer(step(recovery="resend", dedupe_hours=2))
    receiver.script("/charge", drop(apply=True))
    operation = office.work(office.propose())
    with later(hours=2):
        operation = office.work(operation)
    assert (operation.state, operation.reason, len(posts(receiver))) == ("needs_human", "dedupe_over", 1)


def test_a_refusal_after_an_unknown_attempt_proves_nothing(office, receiver):
    office.offer(step(recovery="resend"))
    receiver.script("/charge", drop(apply=True), answer(422))
    operation = office.work_for(office.propose(), minutes=1)
    assert (operation.state, operation.reason) == ("needs_human", "refused_after_unknown")


def test_running_out_of_attempts_after_an_unknown_one_is_not_a_failure(office, receiver):
    office.destination(receiver.url, max_attempts=2)
    office.offer(step(recovery="resend"))
    receiver.script("/charge", drop(apply=True), answer(429))
    assert office.work_for(office.propose(), minutes=1).state == "needs_human"


@pytest.mark.parametrize("fault", [drop(apply=True), answer(303, apply=True), answer(500, apply=True)])
def test_a_look_up_completes_what_was_applied(office, receiver, fault):
    office.offer(step(recovery="lookup"))
    receiver.script("/charge", fault)
    operation = office.work_for(office.propose(), seconds=10)
    assert (operation.state, operation.result, len(posts(receiver))) == ("completed", {"charge": {"id": 1}}, 1)


def test_not_found_counts_only_after_the_settle_window(office, receiver, proven):
    receiver.script("/charge", drop(apply=False))
    operation = office.work_for(office.propose(), seconds=118)
    assert (operation.state, len(posts(receiver))) == ("uncertain", 1)
    with later(seconds=121):
        assert office.work_for(operation, seconds=20).state == "completed"
    assert len({request.key for request in posts(receiver)}) == 1
    assert len(receiver.effects) == 2  # the first success, and this


def test_a_call_that_applies_within_the_settle_window_is_not_sent_again(office, receiver, proven):
    office.destination(receiver.url, timeout_seconds=0.2)
    receiver.script("/charge", apply_late(go := threading.Event()))
    operation = office.work_for(office.propose(), seconds=60)
    go.set()
    assert wait_until(lambda: len(receiver.effects) == 2, 5)
    with later(seconds=130):
        assert office.work(operation).state == "completed"
    assert len(posts(receiver)) == 1


def test_nothing_is_completed_on_the_word_of_a_look_up_that_finds_everything(office, receiver, proven):
    receiver.lookup_status = 200
    receiver.script("/charge", drop(apply=False))
    operation = office.work_for(office.propose(), minutes=5)
    assert (operation.state, operation.reason) == ("needs_human", "lookup_finds_all")


@pytest.mark.parametrize("earlier_successes", [0, 1])
def test_nothing_is_sent_again_on_the_word_of_a_look_up_that_finds_nothing(office, receiver, earlier_successes):
    receiver.lookup_status = 404
    office.offer(step(recovery="lookup"))
    for _ in range(earlier_successes):
        office.work(office.propose())
    receiver.script("/charge", drop(apply=True))
    operation = office.work_for(office.propose(), minutes=5)
    assert (operation.state, operation.reason) == ("needs_human", "lookup_unproven")
    assert len(receiver.effects) == earlier_successes + 1


def test_a_changed_step_has_to_prove_its_look_up_again(office, receiver, proven):
    office.offer(step(recovery="lookup", lookup_path="/charge/{key}/mistyped"))
    receiver.script("/charge", drop(apply=True))
    assert office.work_for(office.propose(), minutes=5).reason == "lookup_unproven"


def test_a_new_address_has_to_prove_its_look_up_again(office, receiver, proven):
    office.destination(f"{receiver.url}/v2")
    receiver.script("/v2/charge", drop(apply=False))
    assert office.work_for(office.propose(), minutes=5).reason == "lookup_unproven"
    assert len(posts(receiver)) == 1


@pytest.mark.parametrize("stored", [False, True])
def test_a_new_credential_has_to_prove_its_look_up_again(office, receiver, monkeypatch, stored):
    def use(credential):
        monkeypatch.setenv("BILLING_TOKEN", credential)
        fields = {"encrypted_credential": encrypted(credential)} if stored else {"credential_env": "BILLING_TOKEN"}
        office.destination(receiver.url, **fields)

    use("may-read-and-write")
    office.offer(step(recovery="lookup"))
    office.work(office.propose())
    use("may-only-write")
    receiver.lookup_status = 404  # as many services answer those who may not read
    receiver.script("/charge", drop(apply=True))
    operation = office.work_for(office.propose(), minutes=5)
    assert (len(receiver.effects), operation.reason) == (2, "lookup_unproven")


def test_a_catch_all_does_not_prove_a_look_up(office, receiver):
    office.offer(step(recovery="lookup", lookup_path="/charge/{key}/mistyped"))
    receiver.lookup_status = 200
    office.work(office.propose())
    receiver.lookup_status = None
    receiver.script("/charge", drop(apply=True))
    operation = office.work_for(office.propose(), minutes=5)
    assert (len(receiver.effects), operation.reason) == (2, "lookup_unproven")


def test_a_look_up_that_never_answers_goes_to_a_person(office, receiver, proven):
    office.destination(receiver.url, max_attempts=3)
    receiver.lookup_status = 500
    receiver.script("/charge", drop(apply=True))
    assert office.work_for(office.propose(), minutes=10).reason == "lookup_failed"


def test_what_is_proven_never_to_have_happened_can_fail(office, receiver, proven):
    office.destination(receiver.url, max_attempts=2)
    receiver.script("/charge", drop(apply=False), drop(apply=False))
    assert office.work_for(office.propose(), minutes=10, rounds=30).state == "failed"


def letter(recovery, **options):
    return step("tell", recovery, destination=MAIL, request=Mail(("to@example.com",), "Notice", "Text", **options))


def test_mail_to_staff_is_sent_again_under_the_same_message_id(office, mail):
    office.offer(letter("resend", to_staff=True))
    mail.script("DATA", DROP)
    operation = office.work_for(office.propose(), minutes=1)
    assert operation.state == "completed"
    assert (len(mail.messages), len({each["Message-ID"] for each in mail.messages})) == (2, 1)
    assert str(operation.id) in mail.messages[0].get_content()


@pytest.mark.parametrize("recovery", ["human", "resend"])
def test_mail_to_an_outside_party_is_never_sent_again_without_a_person(office, mail, recovery):
    office.offer(letter(recovery))
    mail.script("DATA", DROP)
    assert office.work_for(office.propose(), minutes=10).state == "needs_human"
    assert [each.get_content().strip() for each in mail.messages if each.recipients == ["to@example.com"]] == ["Text"]


def test_mail_waits_while_there_is_no_mail_server(office, mail, settings):
    settings.EMAIL_URL = ""
    office.offer(letter("human"))
    operation = office.work(office.propose())
    assert (operation.state, operation.reason) == ("waiting", "not_configured")
    settings.EMAIL_URL = mail.url
    assert office.work(operation).state == "completed"
