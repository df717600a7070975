import pytest
from django.test import Client

from audit.models import Entry
from opsconsole.legalops.models import Task
from opsconsole.operations.models import Rule
from tests.office import GROUP, at_once

TASK = {"contract": "SZL-2026-1842", "title": "Decide"}


class Remote:
    def __init__(self, operation, token):
        self.path, self.headers = f"/api/v1/tasks/{operation.result['task']}", {"Authorization": f"Bearer {token}"}

    def get(self):
        return Client().get(self.path, headers=self.headers)

    def patch(self, tag=None, **body):
        headers = self.headers | {"If-Match": self.get()["ETag"] if tag is None else tag}
        return Client().patch(self.path, body, content_type="application/json", headers=headers)


@pytest.fixture
def draft(office, register):
    return Remote(office.propose("create_task", TASK), office.token)


def test_an_update_needs_the_current_tag_and_is_audited(draft):
    tag = draft.get()["ETag"]
    assert [draft.patch(each, title="New").status_code for each in ("", "*", '"other"')] == [428, 428, 412]
    answer = draft.patch(tag, title="New", due_date="2026-11-25")
    assert (answer.json(), answer["ETag"]) == (draft.get().json(), draft.get()["ETag"])
    assert (draft.patch(tag, title="Lost").status_code, Task.objects.get().title) == (412, "New")
    assert Entry.objects.get(action="task.updated").facts["before"] == {"title": "Decide", "due_date": "2026-11-20"}


def test_of_two_updates_at_once_one_is_refused(draft):
    tag = draft.get()["ETag"]
    answers = at_once(lambda: draft.patch(tag, note="A"), lambda: draft.patch(tag, note="B"))
    won, lost = sorted(answers, key=lambda each: each.status_code)
    assert (won.status_code, lost.status_code, Task.objects.get().note) == (200, 412, won.json()["note"])


def test_the_date_rule_and_the_policy_hold_for_a_draft(draft):
    wrong = [{"due_date": "2026-09-30"}, {"due_date": "2026-12-01"}, {"group": GROUP}, {"title": " "}, {"note": "\0"}]
    assert {draft.patch(**each).status_code for each in wrong} == {422}
    Rule.objects.create(name="No more tasks", tools=["create_task"], then=Rule.Action.DENY, conditions=[])
    assert draft.patch(title="New").status_code == 403


def test_what_was_approved_takes_only_a_note(office, register):
    task = Remote(office.approve(office.propose("create_task", TASK | {"group": GROUP})), office.token)
    bodies = [{"title": "New"}, {"due_date": "2026-11-25"}, {"note": "Asked for a quote"}]
    assert [task.patch(**each).status_code for each in bodies] == [403, 403, 200]


def test_other_agents_are_kept_out(office, register):
    operation = office.propose("create_task", TASK)
    stranger = Remote(operation, office.add_agent("managers-agent", sponsor=office.manager)[1])
    assert (stranger.get().status_code, stranger.patch('"x"', note="A").status_code) == (404, 404)
    assert Remote(operation, office.add_agent("reader", tools=["pay"])[1]).patch(note="A").status_code == 403
