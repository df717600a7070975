"""The scorecard's figures, and the operations behind them."""

import re
from datetime import timedelta
from html import unescape

import pytest

from audit.entries import COMMAND_LINE
from opsconsole.console.scorecard import count
from opsconsole.console.templatetags.scorecard import duration, share_of
from opsconsole.operations import agents
from opsconsole.operations.gate import edits
from opsconsole.operations.models import Cap, Operation, Rule
from opsconsole.operations.progress import Progress
from opsconsole.operations.thread import answers, questions
from opsconsole.retention.erase import erase
from opsconsole.retention.erasure_scope import Scope
from opsconsole.store.change import Change
from tests.office import GROUP, fresh, later, step
from tests.receiver import drop

OLD, NEW = {"model": "small", "prompt_version": 1}, {"model": "large", "prompt_version": "v2"}


@pytest.fixture
def auditor(office, client_of):
    return client_of(office.user("auditor", roles=["auditor"]))


@pytest.fixture
def story(office, receiver):
    """One operation of each fate. The rejected one is another agent's, with another model."""
    office.offer(step(undo="resend"))
    made = {"unasked": office.work(office.propose())}
    office.offer(step(undo="resend"), risk="medium")
    made |= {name: office.propose(context=OLD) for name in ("edited", "undone", "uncertain", "open")}
    made["rejected"] = office.propose(token=office.add_agent("other-agent")[1], context=NEW)
    edit = edits.Edit(made["edited"].id, office.manager, made["edited"].digest, {"invoice": "B-2"})
    edits.edit_and_approve(edit, edits.preview(edit).preview_digest)
    office.work(office.approve(made["undone"]))
    undo = office.propose("undo_operation", {"operation": str(made["undone"].id), "reason": "Wrong"}, context=OLD)
    made["undo"] = office.work(office.approve(undo))
    receiver.script("/charge", drop(apply=True))
    office.work(office.approve(made["uncertain"]))
    assert office.resolve(made["uncertain"], "happened").state == "completed"
    with later(hours=3):
        office.reject(made["rejected"])
    count.recount()
    return made


def lines(client, dimension, **query):
    tables = client.get("/scorecard/", query).context["tables"]
    return {str(line.name): line for table in tables if table.dimension == dimension for line in table.lines}


def totals(client, dimension, **query):
    return {name: line.total for name, line in lines(client, dimension, **query).items()}


def behind(client, **query):
    return [each.id for each in client.get("/scorecard/operations/", query).context["operations"]]


def test_each_fate_is_counted_and_leads_to_its_operations(auditor, story):
    assert totals(auditor, "agent") == {"contract-agent": 6, "other-agent": 1}
    assert totals(auditor, "tool") == {"pay": 6, "undo_operation": 1}
    assert totals(auditor, "model") == {"small": 5, "large": 1, "Not stated": 1}
    assert totals(auditor, "prompt_version") == {"1": 5, "v2": 1, "Not stated": 1}
    fates = {name: [name] for name in ("unasked", "edited", "rejected", "undone", "uncertain")}
    fates["approved"] = ["edited", "undone", "uncertain", "undo"]
    fates["decided"] = [*fates["approved"], "rejected"]
    for only, names in fates.items():
        assert set(behind(auditor, only=only)) == {story[name].id for name in names}, only
    assert duration(lines(auditor, "model")["large"].wait) == "3 hours"
    assert duration(lines(auditor, "tool")["pay"].wait) == "45 minutes"
    assert lines(auditor, "model")["Not stated"].wait is None

    figures = re.findall(
        r'<a href="(/scorecard/operations/[^"]+)">(\d+%</a><span class="oc-quiet">)?(\d+)<',
        auditor.get("/scorecard/").text,
    )
    assert len(figures) > 30
    for address, _share, number in figures:
        assert len(auditor.get(unescape(address)).context["operations"]) == int(number), address


def test_a_reader_sees_only_their_own_and_their_groups(office, client_of):
    office.offer(step(), business_key=("invoice",))
    sponsor, joiner = office.user("sponsor", member_of=[GROUP]), office.user("joiner", member_of=[GROUP])
    office.propose(context=OLD)
    for name, user in (("first-agent", sponsor), ("second-agent", joiner)):
        own = office.propose(arguments={"invoice": "A"}, token=office.add_agent(name, user)[1], context=NEW)
    sponsor.groups.clear()
    joiner.groups.clear()
    count.recount()
    assert totals(client_of(office.manager), "model") == {"small": 1, "large": 1}
    assert "Agent: <bdi>first-agent" in client_of(sponsor).get("/scorecard/", {"agent": own.agent_id}).text
    assert totals(client_of(sponsor), "model") == {"large": 1} and behind(client_of(sponsor)) == [own.id]
    for user in (joiner, office.user("outsider", manages=["Finance"])):
        client = client_of(user)
        assert totals(client, "agent") == {} and behind(client) == []
        assert "first-agent" not in client.get("/scorecard/", {"agent": own.agent_id}).text


def test_periods_end_where_they_say(office, auditor, client_of):
    office.offer(step())
    office.propose()
    for age, expected in {6: [1, 1, 1], 8: [0, 1, 1], 31: [0, 0, 1], 91: [0, 0, 0]}.items():
        with later(days=age):
            count.recount()
        assert [len(behind(auditor, days=days)) for days in count.PERIODS] == expected


def test_pages_lead_to_every_operation_once(auditor, story, monkeypatch):
    for module in ("pages", "views.scorecard"):
        monkeypatch.setattr(f"opsconsole.console.{module}.PAGE_SIZE", 2)
    found = [id for page in range(1, 6) for id in behind(auditor, page=page)]
    assert found == sorted((each.id for each in story.values()), reverse=True)


def test_what_an_agent_says_is_text_and_is_masked_and_erased(office, auditor):
    office.offer(step())
    operation = office.work(
        office.propose(context={"model": "<b>Zeynep TR330006100519786457841326", "prompt_version": [1]})
    )
    count.recount()
    assert "&lt;b&gt;Zeynep ••••1326" in auditor.get("/scorecard/").text
    with Change() as change:
        erase(change, COMMAND_LINE, Scope([operation.id]))
    assert totals(auditor, "model") == {"(erased)": 1}


def test_a_proposal_that_its_agent_replaced_counts_as_edited_even_once_erased(office, auditor):
    office.offer(step(), risk="medium")
    operation, caller = office.propose(), agents.authenticate(office.token)
    questions.ask(operation.id, office.manager, str(caller.actor), "Which invoice?")
    [question] = fresh(operation).progress.questions
    office.work(office.approve(answers.answer_as_agent(operation.id, caller, question, "B.", {"invoice": "B"})))
    count.recount()
    assert behind(auditor, only="edited") == behind(auditor, only="approved") == [operation.id]
    with Change() as change:
        erase(change, COMMAND_LINE, Scope([operation.id]))
    count.recount()
    assert behind(auditor, only="edited") == [operation.id]


def test_an_erased_operation_counts_as_edited_only_if_it_was(auditor, story):
    Operation.objects.filter(pk=story["unasked"].pk).update(progress=Progress(versions=["as validated"]))
    with Change() as change:
        erase(change, COMMAND_LINE, Scope([story["edited"].id, story["unasked"].id]))
    count.recount()
    assert behind(auditor, only="edited") == [story["edited"].id]


def test_what_a_standing_approval_allows_is_without_a_person_and_its_report_names_the_rule(office, auditor):
    office.offer(step(), risk="medium")
    Rule.objects.create(name="Small payments", tools=["pay"], then="allow", sample=0, approver_group=office.group)
    allowed = office.work(office.propose())
    count.recount()
    assert (behind(auditor, only="unasked"), behind(auditor, only="approved")) == ([allowed.id], [])
    report = auditor.get("/audit/report/", {"operation": allowed.id}).text
    assert "<dt>Standing approval</dt><dd><bdi>Small payments" in report and "Its risk is low" not in report


def test_an_agents_rare_versions_share_a_line(office, auditor, monkeypatch):
    monkeypatch.setattr(count, "MOST_VERSIONS", 1)
    office.offer(step())
    for version in "aabc":
        office.propose(context={"prompt_version": version})
    count.recount()
    assert totals(auditor, "prompt_version") == {"a": 2, "All others": 2}


def test_an_address_that_no_link_makes_is_not_found(auditor):
    for query in ("days=5", "agent=x", "only=number", "tool=%00"):
        assert auditor.get(f"/scorecard/?{query}").status_code == 404


def test_a_share_is_never_rounded_to_none_or_all():
    assert [share_of(part, 1000) for part in (0, 1, 334, 999, 1000)] == ["0%", "<1%", "33%", ">99%", "100%"]
    assert duration(timedelta(seconds=1)) == "1 second" and duration(timedelta(days=3)) == "3 days"


def test_a_cap_shows_how_much_of_it_is_used_today(office, auditor, client_of):
    cap = Cap.objects.create(name="Small payments", agent=office.agent, sum_of="amount", limit="100")
    office.offer(step())
    for amount in ("30", "10.50", "80"):
        office.propose(arguments={"invoice": amount, "amount": amount})
    for path in ("/scorecard/", "/admin/operations/cap/", f"/admin/operations/cap/{cap.pk}/change/"):
        assert re.search(r"40.5 / 100 .*\(40%\)", auditor.get(path).text), path
    assert "Small payments" not in client_of(office.manager).get("/scorecard/").text
    with later(days=1):
        assert " 0 / 100 " in client_of(office.user("admin", roles=["admin"])).get("/scorecard/").text
