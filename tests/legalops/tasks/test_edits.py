import json
from datetime import date

from django.contrib.auth.models import Group

from opsconsole.legalops.models import Task
from tests.console.forms import act, hidden
from tests.legalops.tasks.arguments import TASK


def test_an_edited_task_is_checked_again_and_created_as_edited(office, register, client, mail):
    operation = office.propose("create_task", TASK)
    client.force_login(office.manager)

    def send(step, seal="", **changes):
        draft = json.dumps(operation.plan.arguments | changes)
        return act(client, operation, "edit", step=step, digest=operation.digest, draft=draft, seal=seal)

    (late,) = send("review", due_date="2027-01-01").context["form"].faulty
    assert (late.path, late.widget) == (("due_date",), "date")
    assert send("review", group=None).context["refusal"].code == "beyond_editor"

    # The agent and its sponsor may touch Finance's contracts, but this manager may not.
    office.clerk.groups.add(Group.objects.get_or_create(name="Finance")[0])
    office.agent.groups.set(office.clerk.groups.all())
    assert send("review", contract="FIN-1").context["refusal"].code == "out_of_scope"

    changes = {"due_date": "2026-11-10", "title": "Decide early"}
    assert send("approve", hidden(send("review", **changes).text, "seal"), **changes).status_code == 302
    assert office.work(operation).state == "completed"
    assert (Task.objects.get().title, Task.objects.get().due_date) == ("Decide early", date(2026, 11, 10))
    assert [each["Subject"] for each in mail.messages if "New task" in each["Subject"]] == ["New task: Decide early"]
