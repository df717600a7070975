"""Marked arguments on the whole path, from proposal through approval to delivery."""

import json
import logging
import os
import subprocess
from datetime import timedelta
from typing import Annotated
from urllib.parse import quote

import pydantic
import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from django.urls import reverse

from approvals import delegations
from approvals.models import Delegation
from audit import masking
from audit.entries import COMMAND_LINE
from audit.models import Entry
from opsconsole.gateway.schemas.validation import read_schema
from opsconsole.launcher.postgres import programs
from opsconsole.operations import tool_registry
from opsconsole.operations.agent_view import for_agent
from opsconsole.operations.control import takeover
from opsconsole.operations.gate import decisions, edits
from opsconsole.operations.models import Key, Operation
from opsconsole.operations.policy.conditions import Values
from opsconsole.operations.steps import calls
from opsconsole.retention import erasure_requests, legal_holds
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Fact, Http, Invalid, Mail, Personal, Plan, Refusal, Risk, Secret, Step, Tool
from outbox import messages
from outbox.models import Attempt
from tests.configuration.inline_toml import toml
from tests.finance import applied
from tests.office import GROUP, Pay, actions, fresh, later, step
from tests.receiver import answer, drop

CORE = "Zx9plantedQ7"
SECRET, NAME, SALARY = f'{CORE}/ş&"+ {CORE}', "Şükriye Örnekoğlu", 987654
TOKEN = "ghp_" + "a1B2" * 9
IBAN = "TR330006100519786457841326"
ARGUMENTS = {"desk": "D-1", "person": {"name": NAME, "salary": SALARY}, "logins": [{"password": SECRET}]}


def marked(level, kind="string", **more):
    return {"type": kind, "x-sensitivity": level, **more}


SCHEMA = {
    "type": "object",
    "required": ["desk", "person", "logins"],
    "$defs": {"login": {"type": "object", "properties": {"password": marked("secret", maxLength=40)}}},
    "properties": {
        "desk": {"type": "string"},
        "person": {"properties": {"name": marked("personal"), "salary": marked("confidential", "integer")}},
        "logins": {"type": "array", "items": {"$ref": "#/$defs/login"}},
    },
}
PATH = f"/hire/{quote(NAME, safe='')}/{quote(SECRET, safe='')}"


def declare(**step):
    path = "/hire/{arguments.person.name}/{arguments.logins.0.password}"
    tool = {
        "name": "hire",
        "description": "Hire somebody.",
        "risk": "medium",
        "approver_group": GROUP,
        "title": "Hire {arguments.person.name} for {arguments.desk}",
        "schema": SCHEMA,
        "steps": [{"name": "hire", "destination": "billing", "path": path, **step}],
    }
    applied(f"tools = [{toml(tool)}]")


@pytest.fixture
def hire(office, caplog):
    caplog.set_level(logging.DEBUG)
    declare()
    _agent, token = office.add_agent("hiring-agent", tools=["hire"])
    said = {"rationale": f"{NAME} asked for the password {SECRET}.", "context": {"heard": SECRET}}
    return lambda key=None, **changed: office.propose("hire", ARGUMENTS | changed, key, token, **said)


@pytest.fixture
def auditor(office):
    return office.user("auditor", roles=["auditor"])


@pytest.fixture
def hired(office, receiver, hire):
    receiver.script(PATH, answer(200, body={"id": 7, "echo": ARGUMENTS, "url": PATH}, apply=True))
    return office.work(office.approve(hire()))


def dump():
    database = connection.settings_dict
    place = ["-h", database["HOST"], "-p", str(database["PORT"]), "-U", database["USER"], database["NAME"]]
    environment = os.environ | {"PGPASSWORD": database["PASSWORD"]}
    return subprocess.check_output([programs() / "pg_dump", *place], env=environment, text=True)


def test_a_planted_secret_reaches_its_receiver_and_nothing_else(office, receiver, mail, hire, client_of, caplog):
    with pytest.raises(Invalid) as too_long:
        hire(logins=[{"password": SECRET}, {"password": SECRET * 20}])
    with pytest.raises(Invalid, match="only in an argument that is secret"):
        hire(desk=f"D-1 {SECRET}")
    operation = hire(key=f"hire {SECRET}")
    assert hire(key=f"hire {SECRET}").id == operation.id
    edit = edits.Edit(operation.id, office.manager, operation.digest, operation.plan.arguments | {"desk": "D-2"})
    edits.edit_and_approve(edit, edits.preview(edit).preview_digest)
    echo = {"echo": ARGUMENTS, "url": PATH, "loud": SECRET.upper()}
    receiver.script(PATH, answer(429, body=echo), answer(200, body=echo, apply=True))
    operation = office.work_for(operation, minutes=5, rounds=3)

    assert operation.state == "completed"
    assert [(each.path, each.json) for each in receiver.effects] == [(PATH, ARGUMENTS | {"desk": "D-2"})]
    page = client_of(office.manager).get(operation.get_absolute_url()).text
    everything = dump()
    assert "D-2" in everything and "‹secret›" in page
    for place in (everything, caplog.text, page, too_long.value.detail, str(for_agent(operation))):
        assert CORE.lower() not in place.lower()
    assert hire(desk="D-2").reason == "suspected_duplicate"


def test_a_look_up_that_echoes_the_secret_does_not_store_it(office, receiver, hire):
    declare(path="/hire", recovery="lookup", lookup_path="/hire/{key}")
    office.work(office.approve(hire()))
    receiver.script("/hire", drop(apply=True))
    assert office.work_for(office.approve(hire(desk="D-2")), minutes=5, rounds=4).state == "completed"
    assert {"lookup", "lookup_proof"} <= set(Attempt.objects.values_list("topic", flat=True))
    assert CORE not in dump()
    declare(recovery="lookup", lookup_path="/hire/{key}/{arguments.person.name}")
    with pytest.raises(Conflict, match="holds a marked argument"):
        hire(desk="D-3")


def test_an_undo_sends_the_secret_and_does_not_show_it(office, receiver, hire, auditor, client_of):
    declare(path="/hire", undo={"path": "/dismiss", "body": "{arguments}"})
    done = office.work(office.approve(hire()))
    undo = office.propose("undo_operation", {"operation": str(done.id), "reason": "A mistake"})
    assert NAME in client_of(office.manager).get(undo.get_absolute_url()).text
    assert NAME not in client_of(auditor).get(undo.get_absolute_url()).text
    assert office.work(office.approve(undo)).state == "completed"
    assert (receiver.effects[-1].path, receiver.effects[-1].json) == ("/dismiss", ARGUMENTS)
    assert CORE not in dump()


def test_no_reason_keeps_a_secret_of_the_operation_that_it_is_about(office, hire, client_of):
    declare(path="/hire", undo={"path": "/dismiss"})
    done, told = office.work(office.approve(hire())), f"The password {SECRET} was wrong"
    asked, said = {"operation": str(done.id), "reason": told}, {"rationale": told, "context": {"heard": told}}
    with pytest.raises(Invalid):
        office.propose("undo_operation", asked | {"extra": 1}, told, **said)
    office.reject(hire(desk="D-2"), told)
    undo = office.propose("undo_operation", asked, told, **said)
    assert "The password •••• was wrong" in client_of(office.manager).get(undo.get_absolute_url()).text
    decisions.decide(undo.id, office.manager, undo.digest, approve=True, reason=told)
    stuck = office.approve(hire(desk="D-3"))
    takeover.resolve(stuck.id, office.operator, takeover.Resolution.ABANDON, told, seen=takeover.situation(stuck))
    assert office.work(undo).state == "completed" and CORE not in dump()


def test_guesses_in_a_reason_do_not_single_out_a_short_secret(office, hire):
    declare(path="/hire", undo={"path": "/dismiss"})
    done = office.work(office.approve(hire(logins=[{"password": "4711"}])))
    undo = office.propose("undo_operation", {"operation": str(done.id), "reason": "Is it 4710, 4711 or 47112?"})
    assert undo.plan.arguments["reason"] == "Is it ••••, •••• or 47112?"


def test_a_token_that_an_agent_or_an_approver_mentions_is_not_stored(office):
    office.offer(risk="medium")
    operation = office.propose(rationale=f"I used\n{TOKEN}", context={"headers": [f"Bearer {TOKEN}"]})
    assert office.reject(operation, f"Revoke {TOKEN}").rationale == "I used\n••••"
    assert TOKEN not in dump()


def test_a_token_in_an_argument_is_sent_and_is_shown_only_when_revealed(office, receiver, auditor, client_of):
    office.offer(step(), risk="medium")
    operation = office.propose(arguments={"invoice": f"A-1 {TOKEN}"})
    Operation.objects.update(rationale=f"I used {TOKEN}x")  # as the first release stored it
    url, manager = operation.get_absolute_url(), client_of(office.manager)
    for each in (url, "/approvals/", "/operations/", f"{reverse('bulk')}?item={operation.id}"):
        assert "A-1" in (page := manager.get(each).text) and TOKEN not in page
    assert "look like an access token" in manager.get(url).text
    assert [client_of(each).post(f"{url}reveal/").text.count(TOKEN) for each in (office.manager, auditor)] == [1, 0]
    assert actions(operation).count("values.revealed") == 2
    office.work(office.approve(operation))
    assert receiver.effects[0].json["invoice"] == f"A-1 {TOKEN}"


def test_a_rule_about_a_secret_applies_since_it_cannot_be_compared(hire):
    assert not Values(hire().plan.arguments, "logins.password").all_plain


def test_approval_binds_the_secret(office, receiver, hire):
    first, other = hire(), hire(logins=[{"password": "another password"}])
    assert first.digest != other.digest
    office.approve(first)
    (ours,), (theirs,) = first.plan.sealed.values(), other.plan.sealed.values()
    Operation.objects.filter(pk=first.pk).update(shown=first.shown.replace(ours, theirs))
    assert (office.work(first).state, receiver.effects) == ("needs_human", [])


def test_an_edit_can_neither_move_nor_change_a_secret(office, hire):
    operation = hire()
    for change in ({"desk": next(iter(operation.plan.sealed))}, {"logins": [{"password": "a new password"}]}):
        with pytest.raises(Invalid, match="secret"):
            edits.preview(edits.Edit(operation.id, office.manager, operation.digest, operation.plan.arguments | change))


def test_who_sees_personal_values(office, hired, auditor, client_of):
    def shows(response):
        assert response.status_code == 200
        text = response.getvalue().decode()
        return [each in text for each in (NAME.split()[1], str(SALARY), "rneko")]

    url, colleague = hired.get_absolute_url(), office.user("colleague", member_of=[GROUP])
    for user in (office.manager, office.clerk):
        assert all(shows(client_of(user).get(url)))
    for user in (auditor, office.operator, colleague):
        assert not any(shows(client_of(user).get(url)))
    records = [
        f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/change/"
        for table in (Entry, Attempt, Key)
        for row in table.objects.order_by("-pk")[:6]
    ]
    assert not any(shows(client_of(auditor).post(reverse("audit_csv"))))
    assert not any(shows(client_of(auditor).get(reverse("audit_report"), {"operation": hired.id})))
    for each in ("/operations/", "/admin/audit/entry/", *records):
        assert not any(shows(client_of(auditor).get(each))), each
    assert not any("rneko" in each.details or str(SALARY) in each.details for each in Entry.objects.all())

    assert client_of(colleague).post(f"{url}reveal/").status_code == 403
    assert "values.revealed" not in actions(hired)
    revealed = client_of(auditor).post(f"{url}reveal/")
    assert all(shows(revealed)) and CORE not in revealed.text
    assert Entry.objects.get(action="values.revealed", operation=hired.id).actor == f"user:{auditor.pk}"
    assert not any(shows(client_of(auditor).get(url)))


def test_a_value_that_was_edited_away_stays_masked(office, hire, auditor, client_of):
    operation = hire(key=f"hire {NAME}")
    edit = edits.Edit(
        operation.id,
        office.manager,
        operation.digest,
        operation.plan.arguments | {"person": {"name": "Somebody Else"}},
    )
    edits.edit_and_approve(edit, edits.preview(edit).preview_digest, f"{NAME} has withdrawn")
    assert hire(key=f"hire {NAME}").id == operation.id
    assert [each.action for each in Entry.objects.all() if "rneko" in each.details] == []
    assert "rneko" not in client_of(auditor).get(operation.get_absolute_url()).text
    entry = Entry.objects.get(action=edits.EDITED)
    assert masking.shown(entry, reveal=True)["before"]["person"]["name"] == NAME

    office.work(operation)
    erasure_requests.confirm(COMMAND_LINE, "text", NAME, erasure_requests.preview("text", NAME).code, "Case 12")
    assert not fresh(operation).progress.masked_too


def test_asking_to_undo_reveals_nothing(office, hire, client_of):
    declare(path="/hire", undo={"path": "/dismiss", "body": "{arguments}"})
    done = office.work(office.approve(hire()))
    colleague = office.user("colleague", member_of=[GROUP])
    for user, sees in ((colleague, False), (office.operator, False), (office.clerk, True)):
        asked = {"key": user.username, "reason": "A mistake"}
        page = client_of(user).post(f"{done.get_absolute_url()}undo/", asked, follow=True)
        undo = page.context["operation"]
        assert (undo.undoes_id, NAME in page.text) == (done.id, sees)
        client_of(user).post(f"{undo.get_absolute_url()}cancel/")


def test_a_delegate_sees_only_the_values_of_their_period(office, hire, client_of):
    with later(days=-3):
        earlier = office.approve(hire())
    today, colleague = delegations.today(), office.user("colleague", member_of=[GROUP])
    Delegation.objects.create(
        manager=office.manager, delegate=colleague, first_day=today, last_day=today + timedelta(1)
    )
    operations = earlier, office.approve(hire(desk="D-2")), hire(desk="D-3")
    assert [NAME in client_of(colleague).get(each.get_absolute_url()).text for each in operations] == [
        False,
        True,
        True,
    ]


def test_an_unmarked_number_is_masked_on_every_page_of_the_timeline_and_in_an_undo(office, auditor, client_of):
    office.offer(
        Step("charge", "billing", Http("/charge"), undo=step("refund", request=Http("/refund", body="{arguments}")))
    )
    paid = office.work(office.propose(arguments={"invoice": IBAN}))
    undo = office.propose("undo_operation", {"operation": str(paid.id), "reason": "A mistake"})
    for url in (paid.get_absolute_url(), f"{paid.get_absolute_url()}?entries=2", undo.get_absolute_url()):
        assert [IBAN in client_of(user).get(url).text for user in (office.clerk, auditor)] == [True, False], url


def test_the_reason_for_sending_again_is_masked_in_lists(office, receiver, client_of):
    office.offer(step(), risk="high")
    receiver.script("/charge", drop(apply=False))
    operation = office.work(office.approve(office.propose()))
    seen = takeover.situation(operation)
    takeover.resolve(
        operation.id, office.operator, takeover.Resolution.SEND_AGAIN, f"Nothing reached {IBAN}", seen=seen
    )
    assert "Nothing reached ••••1326" in client_of(office.operator).get("/takeover/").text


def test_a_refused_recipient_stays_masked_in_the_records(office, mail, auditor, client_of):
    class Invite(Pay):
        class Arguments(pydantic.BaseModel):
            invoice: Annotated[str, Personal]

    address = "ornekoglu@example.com"
    tool_registry.register(Invite((Step("invite", "mail", Mail((address, "new@example.com"), "Welcome", "Hello")),)))
    office.destination("", "mail", breaker_failures=1)
    mail.script("RCPT", "550 No such user", to=address)
    mail.script("DATA", "451 Try later")
    operation = office.work(office.propose(arguments={"invoice": address}))
    attempt = Attempt.objects.get(subject=operation.id)
    assert "refused" in attempt.summary
    pages = "/admin/outbox/attempt/", f"/admin/outbox/attempt/{attempt.pk}/change/", "/pauses/"
    assert [each for each in pages if address in client_of(auditor).get(each).text] == []
    assert address not in Entry.objects.get(action="breaker.opened").details
    assert f"{address} (550)" in client_of(office.clerk).get(operation.get_absolute_url()).text


def test_a_message_of_no_operation_is_masked_in_the_records_as_in_the_takeover_queue(office, auditor, client_of):
    with Change() as change:
        letter = messages.enqueue(change, "inbox", "billing", {"body": {"iban": IBAN}})
        messages.bury(change, letter, f"No account {IBAN}")
    about = {"message": letter.id, "topic": "inbox", "destination": "billing", "number": 1, "payload": letter.payload}
    times = {"started_at": change.now, "ended_at": change.now}
    attempt = Attempt.objects.create(**about, **times, outcome="refused", summary=IBAN, reply=IBAN)
    for url in (f"/admin/outbox/message/{letter.pk}/change/", f"/admin/outbox/attempt/{attempt.pk}/change/"):
        page = client_of(auditor).get(url).text
        assert ("••••1326" in page, IBAN in page) == (True, False)


def test_a_report_that_is_a_dead_letter_hides_the_values_of_its_operation(office, hired, client_of):
    body = {"type": "step.applied", "data": {"key": calls.key_of(hired, "hire"), "reply": ARGUMENTS}}
    with Change() as change:
        letter = messages.enqueue(change, "inbox", "billing", {"source": "bank", "body": body})
        messages.bury(change, letter, "Its source has been deactivated.")
    reader = client_of(office.user("overseer", roles=["operator", "auditor"]))
    for url in ("/takeover/", f"/admin/outbox/message/{letter.pk}/change/"):
        page = reader.get(url).text
        assert [each for each in ("D-1", NAME, str(SALARY), CORE) if each in page] == ["D-1"]


def test_what_is_said_for_an_undo_is_masked_like_its_original(office, hire, auditor, client_of):
    declare(path="/hire", undo={"path": "/dismiss"})
    done = office.work(office.approve(hire()))
    asked = {"operation": str(done.id), "reason": f"{NAME} has withdrawn"}
    undo = office.propose("undo_operation", asked, rationale=f"{NAME} wrote to us")
    assert f"{NAME} has withdrawn" in client_of(office.manager).get(undo.get_absolute_url()).text
    assert office.work(office.approve(undo)).state == "completed"
    assert [each.action for each in Entry.objects.all() if "rneko" in each.details] == []
    page = client_of(auditor).get(undo.get_absolute_url()).text
    assert ("•••• has withdrawn" in page, "rneko" in page) == (True, False)


@pytest.mark.parametrize("status", [422, 200])
def test_an_unmarked_number_in_a_reply_is_masked(office, receiver, auditor, client_of, status):
    office.offer(step(), step("book"))
    receiver.script("/charge", answer(status, body={"note": f"Account:\n{IBAN}"}))
    receiver.script("/book", drop(apply=False))
    url = office.work(office.propose()).get_absolute_url()
    assert [IBAN in client_of(user).get(url).text for user in (office.clerk, auditor)] == [True, False]


def test_an_unmarked_number_is_masked_in_the_request_of_a_look_up(office, receiver):
    office.offer(step(recovery="lookup", lookup_path="/accounts/{arguments.invoice}/{key}"), repeatable=True)
    receiver.script("/charge", answer(200), drop(apply=True))
    for _ in range(2):
        office.work_for(office.propose(arguments={"invoice": IBAN}), seconds=10, rounds=1)
    asked = Attempt.objects.filter(request__contains="/accounts/••••1326/")
    assert set(asked.values_list("topic", flat=True)) == {"lookup", "lookup_proof"}


def test_a_hold_on_a_subject_covers_one_that_is_masked(office, hire):
    schema = {"type": "object", "required": ["name"], "properties": {"name": marked("personal")}}
    steps = [{"name": "hire", "destination": "billing", "path": "/hire", "undo": {"path": "/dismiss"}}]
    tool = {"name": "hire", "description": "Hire.", "risk": "medium", "approver_group": GROUP, "subject": "name"}
    applied(f"tools = [{toml(tool | {'title': '', 'schema': schema, 'steps': steps})}]")
    _agent, token = office.add_agent("second-agent", tools=["hire"])
    held, other = (office.approve(office.propose("hire", {"name": each}, token=token)) for each in (NAME, "Another"))
    undo = office.propose("undo_operation", {"operation": str(office.work(held).id), "reason": "A mistake"})
    office.reject(undo)
    legal_holds.place(COMMAND_LINE, "subject", NAME, "Dispute")
    obstacles = [erasure_requests.preview("operation", str(each.id)).obstacles for each in (held, undo, other)]
    assert [bool(each) for each in obstacles] == [True, True, False]


def test_a_table_cannot_be_asked_about_what_it_hides(office, hired, auditor, client_of):
    questions = (
        "people/user/?password__startswith=md5",
        "outbox/attempt/?reply__contains=rneko",
        "people/user/?groups__members__password__gt=a",
    )
    assert [client_of(auditor).get(f"/admin/{each}").status_code for each in questions] == [400] * 3
    for each in (f"people/user/?groups__id__exact={office.group.pk}&is_active__exact=1", "legalops/contract/?status=x"):
        assert client_of(auditor).get(f"/admin/{each}").status_code == 200


class Welcome(Tool):
    name, description = "pay", "Send a first password."

    class Arguments(pydantic.BaseModel):
        name: Annotated[str, Personal]
        password: Annotated[str | None, Secret] = pydantic.Field(None, alias="parola")
        model_config = pydantic.ConfigDict(validate_by_name=True)

        @pydantic.field_validator("password")
        @classmethod
        def short(cls, value):
            assert len(value) < 100, f"{value!r} is too long"
            return value

    def plan(self, call):
        name, password = call.arguments["name"], call.arguments["password"]
        if name.endswith("!"):
            raise Refusal("unknown", f"Nobody is called {name}")
        text = f"{name}: {password}, TR33 0006 1005 1978 6457 8413 26"
        steps = tuple(
            Step(to, "mail", Mail((f"{to}@example.com",), "Welcome", text, to == "staff")) for to in ("new", "staff")
        )
        return Plan(f"Welcome {text}", call.arguments, Risk.LOW, facts=(Fact("Text", text),), steps=steps)


def test_a_coded_tool_marks_its_arguments(office, mail):
    tool_registry.register(Welcome())
    for wrong in ({"name": NAME, "parola": SECRET * 30}, {"name": f"{NAME}!", "parola": SECRET}):
        with pytest.raises(Refusal):
            office.propose(arguments=wrong)
    operation = office.work(office.propose(arguments={"name": NAME, "parola": SECRET}))
    new, staff = (each.get_content() for each in mail.messages)
    assert SECRET in new and NAME in new
    assert not any(each in text for each in (CORE, NAME, "6457") for text in (staff, fresh(operation).title))
    assert CORE not in dump()
    assert NAME not in json.dumps([each.facts for each in Entry.objects.all()], ensure_ascii=False)


@pytest.mark.parametrize(
    "properties",
    [
        {"a": marked("Secret")},
        {"a": marked("secret", default="x")},
        {"a": {"patternProperties": {"^p": marked("secret")}}},
        {"a": marked("secret", **{"$anchor": "pin"}), "b": {"$ref": "#pin"}},
    ],
)
def test_a_mark_that_would_not_protect_is_refused(properties):
    with pytest.raises(ValidationError):
        read_schema({"type": "object", "properties": properties})
