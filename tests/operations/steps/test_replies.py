"""What a receiver's answer makes of a step."""

import codecs
import gzip
import json

import pytest
from msgspec.structs import replace

from opsconsole.operations import plans
from opsconsole.operations.agent_view import for_agent
from opsconsole.tools import MAIL, Http, Mail, Plan, Risk, Step
from outbox.expressions import expression_problem
from tests.office import step
from tests.receiver import answer, drop, raw

pytestmark = pytest.mark.usefixtures("billing")

SLACK_ERROR = {"ok": False, "error": "channel_not_found"}
LATER = {"Retry-After": "1"}


def no(status, body=None, **options):
    return answer(status, body=body, apply=False, **options)


def paths(receiver):
    return [request.path for request in receiver.requests if request.method != "GET"]


def run(office, receiver, *replies, **options):
    """Charge, then book."""
    office.offer(step(**options), step("book"))
    receiver.script("/charge", *replies)
    return office.work_for(office.propose(), minutes=10, rounds=3)


@pytest.mark.parametrize(
    "reply",
    [
        no(200, SLACK_ERROR),
        no(200, {"success": False}),
        no(201, {"data": None, "errors": [{"message": "no"}]}),
        no(200, {"items": ["x" * 100_000], "errors": True}),
        no(200, codecs.BOM_UTF8 + b'{"ok": false}'),
        no(200, gzip.compress(b'{"ok": false}'), headers={"Content-Encoding": "gzip"}),
        raw(b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"ok": fa'),
        raw(b'HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{"ok": fa'),
        raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"),
        no(207),
        answer(503, headers=LATER, apply=True),
    ],
)
def test_an_answer_that_proves_nothing_is_unknown_and_nothing_follows(office, receiver, reply):
    operation = run(office, receiver, reply)
    assert (operation.state, operation.reason, paths(receiver)) == ("needs_human", "unknown", ["/charge"])


@pytest.mark.parametrize("body", [{"ok": True, "error": None}, {"errors": []}, {"data": {"ok": False}}, [SLACK_ERROR]])
def test_a_success_with_no_error_at_its_top_is_applied(office, receiver, body):
    assert run(office, receiver, answer(200, body=body)).state == "completed"


@pytest.mark.parametrize("reply", [no(421), no(423), no(425), no(403, headers=LATER)])
def test_an_answer_that_asks_for_patience_undoes_nothing(office, receiver, reply):
    office.offer(step(undo="human"), step("book"))
    receiver.script("/book", reply)
    assert office.work_for(office.propose(), minutes=5, rounds=2).state == "completed"
    assert paths(receiver) == ["/charge", "/book", "/book"]


@pytest.mark.parametrize(
    ("command", "reply"), [("DATA", "550 5.4.5 Daily user sending quota exceeded"), ("MAIL", "553 Not from you")]
)
def test_mail_waits_out_a_spent_quota_or_a_refused_sender_and_spends_no_attempt(office, mail, command, reply):
    office.destination("", MAIL, max_attempts=1, breaker_failures=100)
    office.offer(Step("tell", MAIL, Mail(("supplier@example.com",), "Notice", "We do not renew.")))
    mail.script(command, reply, reply)
    assert office.work_for(office.propose(), minutes=5, rounds=4).state == "completed"
    assert [each.recipients for each in mail.messages].count(["supplier@example.com"]) == 1


def test_a_403_is_sent_once_and_a_person_decides(office, receiver):
    office.offer(step(undo="human"), step("book"))
    receiver.script("/book", no(403, {"message": "customer is blocked"}))
    operation = office.work_for(office.propose(), hours=1, rounds=3)
    assert (operation.state, operation.fate_of("book"), paths(receiver)) == (
        "needs_human",
        "pending",
        ["/charge", "/book"],
    )
    assert office.work(office.resolve(operation, "send_again")).state == "completed"


def test_a_403_for_a_repeat_leaves_the_first_call_in_doubt(office, receiver):
    operation = run(office, receiver, drop(apply=True), no(403), recovery="resend")
    assert (operation.reason, paths(receiver)) == ("refused_after_unknown", ["/charge"] * 2)


def test_an_undo_that_is_answered_with_an_error_is_not_taken_for_done(office, receiver):
    office.offer(step(undo="human"), step("book"))
    receiver.script("/book", no(422))
    receiver.script("/undo-charge", no(200, SLACK_ERROR))
    operation = office.work(office.propose())
    assert (operation.state, operation.reason) == ("needs_human", "unknown")


def test_an_undo_has_rules_of_its_own(office, receiver):
    undo = step("undo-charge", applied_when="status == `200` || status == `404`")
    office.offer(replace(step(), undo=undo), step("book"))
    receiver.script("/book", no(422))
    receiver.script("/undo-charge", no(404))
    assert office.work(office.propose()).state == "compensated"


@pytest.mark.parametrize(
    ("rules", "reply", "state", "calls"),
    [
        ({"refused_when": "body.error == 'channel_not_found'"}, no(200, SLACK_ERROR), "failed", 1),
        ({"refused_when": "body.error"}, no(500, SLACK_ERROR), "needs_human", 1),
        ({"refused_when": "body.status == 'failed'"}, no(500, {"status": "failed"}), "needs_human", 1),
        ({"refused_when": "body.rows[?status == 'x']"}, no(500, {"rows": [{"status": "x"}]}), "needs_human", 1),
        ({"refused_when": "status == `500` && body.error"}, no(500, SLACK_ERROR), "failed", 1),
        ({"refused_when": "status == `403`"}, no(403), "failed", 1),
        ({"refused_when": "!(body.ok)"}, answer(200, body=b"<html>Thanks</html>"), "needs_human", 1),
        ({"refused_when": "contains(body.error, 'x')"}, answer(200), "needs_human", 1),
        ({"refused_when": "body.count > 'a'"}, answer(200, body={"count": 1}), "needs_human", 1),
        ({"refused_when": "body.other"}, no(200, SLACK_ERROR), "needs_human", 1),
        ({"retry_when": 'status == `503` && headers."Retry-After"'}, no(503, headers=LATER), "completed", 2),
        ({"retry_when": "body.error", "refused_when": "body.error"}, no(200, SLACK_ERROR), "completed", 2),
        ({"refused_when": "body.error", "applied_when": "body.error"}, no(200, SLACK_ERROR), "failed", 1),
        ({"applied_when": "body.paid"}, answer(200), "needs_human", 1),
        ({"applied_when": "body.paid"}, no(422), "failed", 1),
        ({"applied_when": "body.id"}, answer(200, body={"id": 0, "errors": ["a warning"]}), "completed", 1),
        ({"applied_when": "body == 'ok'"}, answer(200, body=b"ok"), "completed", 1),
        ({"applied_when": "status == `409`"}, answer(409, apply=True), "completed", 1),
    ],
)
def test_rules_say_what_a_reply_means(office, receiver, rules, reply, state, calls):
    assert (run(office, receiver, reply, **rules).state, paths(receiver).count("/charge")) == (state, calls)


def test_a_step_outranks_its_destination_rule_by_rule(office, receiver):
    office.destination(receiver.url, applied_when="body.ok", retry_when="status == `503`")
    operation = run(office, receiver, no(503), applied_when="body.id")
    assert (operation.progress.current, operation.reason) == ("book", "unknown")
    assert paths(receiver) == ["/charge", "/charge", "/book"]


def test_a_destinations_rules_reach_open_work_and_leave_its_digest(office, receiver):
    office.offer(step(), risk="medium")
    operation = office.propose()
    office.destination(receiver.url, refused_when="body.error")
    receiver.script("/charge", no(200, SLACK_ERROR))
    ended = office.work(office.approve(operation))
    assert (ended.state, ended.digest) == ("failed", operation.digest)
    assert "_when" not in plans.canonical(Plan("Pay", {}, Risk.LOW, steps=(step(undo="human"),)))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("body.ok ==", "not JMESPath"),
        ("status == 503", "not JMESPath"),
        ("(" * 999, "not JMESPath"),
        ("ok", "no “ok”"),
        ("body.ok == true", "no “true”"),
        ('body.error == "closed"', "no “closed”"),
        ("lenght(body)", "lenght()"),
        ("contains(body)", "contains()"),
        ("status != '200'", "is a number"),
        ("body." + "a" * 1000, "1,000"),
    ],
)
def test_a_slip_in_an_expression_is_named(text, problem):
    assert problem in expression_problem(text)


@pytest.mark.parametrize(
    "text",
    [
        "@.status == `200`",
        "body[0:2].id",
        "body.*.id | [0]",
        "sort_by(body, &id)[?status == 'paid']",
        "not_null(body.a, body.b)",
    ],
)
def test_a_sound_expression_has_no_problem(text):
    assert expression_problem(text) == ""


EXACT = b'{"id": 1234567890123456789, "fee": 10.10, "rate": 0.12345678901234567890, "to": "\xc4\xb1", "x": "\\u0000"}'


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (EXACT, {}),
        (codecs.BOM_UTF8 + EXACT, {}),
        (EXACT.decode().encode("utf-16"), {}),
        (EXACT.decode().encode("cp1254"), {"Content-Type": "application/json; charset=windows-1254"}),
        (gzip.compress(EXACT), {"Content-Encoding": "gzip"}),
    ],
)
def test_values_pass_to_the_next_step_exactly(office, receiver, body, headers):
    request = Http("/book/{result.charge.id}/{result.charge.fee}", body=["{result.charge}", "at {result.charge.fee}"])
    office.offer(step(), step("book", request=request))
    receiver.script("/charge", answer(200, body=body, headers=headers))
    operation = office.work(office.propose())
    booked = receiver.effects[1]
    assert booked.path == "/book/1234567890123456789/10.10"
    assert booked.body.replace(b" ", b"") == b'[%s,"at10.10"]' % EXACT.replace(b" ", b"")
    told = for_agent(operation)["result"]["charge"]
    assert (told["id"], told["fee"], told["rate"]) == (1234567890123456789, 10.1, "0.12345678901234567890")


def test_an_approved_undo_shows_and_sends_the_exact_values(office, receiver):
    undo = step("undo-charge", request=Http("/refund", body={"id": "{result.charge.id}", "fee": "{result.charge.fee}"}))
    office.offer(replace(step(), undo=undo))
    receiver.script("/charge", answer(200, body=b'{"id": 123456789012345678901234567890, "fee": 10.10}'))
    paid = office.work(office.propose())
    asked = office.propose("undo_operation", {"operation": str(paid.id), "reason": "Paid in error"})
    assert "fee: 10.10" in asked.plan.facts[-1].value
    assert office.work(office.approve(asked)).state == "completed"
    assert receiver.effects[1].body == b'{"fee":10.10,"id":123456789012345678901234567890}'


@pytest.fixture
def search(receiver, monkeypatch):
    """Look-ups are answered as a search is: always 200, with a list. `search.append` forces another body."""
    forced, look_up = [], receiver._look_up

    def answer_search(path):
        status, found = look_up(path)
        items = b'[{"id": %d, "fee": 10.10}]' % found["id"] if status == 200 else b"[]"
        return 200, forced[0] if forced else b'{"id": "the search", "items": %s}' % items

    monkeypatch.setattr(receiver, "_look_up", answer_search)
    return forced


@pytest.fixture
def searched(office, receiver, search):
    office.destination(receiver.url, settle_seconds=5, max_attempts=3, breaker_failures=100)
    book = step("book", request=Http("/book/{result.charge.id}/{result.charge.fee}"))
    office.offer(step(recovery="lookup", found_when="body.items"), book)


@pytest.mark.usefixtures("searched")
def test_a_search_that_finds_the_call_settles_it_with_what_it_found(office, receiver):
    receiver.script("/charge", drop(apply=True))
    assert office.work_for(office.propose(), minutes=2, rounds=3).state == "completed"
    assert paths(receiver) == ["/charge", "/book/1/10.10"]


@pytest.mark.usefixtures("searched")
def test_an_empty_search_counts_only_once_it_has_found_a_real_call(office, receiver):
    receiver.script("/charge", drop(apply=False))
    assert office.work_for(office.propose(), minutes=2, rounds=3).reason == "lookup_unproven"
    office.work(office.propose())
    receiver.script("/charge", drop(apply=False), answer(200, body={"id": 7, "fee": 1}))
    assert office.work_for(office.propose(), minutes=5, rounds=5).state == "completed"


@pytest.mark.usefixtures("searched")
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (json.dumps({"ok": False, "error": "ratelimited"}).encode(), "lookup_failed"),
        (b"<html>Maintenance</html>", "lookup_failed"),
        (b'{"items": [{"id": 1}]}', "lookup_finds_all"),
    ],
)
def test_a_search_that_is_out_of_order_settles_nothing(office, receiver, search, body, reason):
    office.work(office.propose())
    search.append(body)
    receiver.script("/charge", drop(apply=True))
    assert office.work_for(office.propose(), minutes=10, rounds=6).reason == reason
    assert paths(receiver).count("/charge") == 2
