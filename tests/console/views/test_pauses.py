import pytest

from audit.models import Entry
from opsconsole.operations.models import Pause
from tests.console.forms import read
from tests.office import step


@pytest.mark.parametrize("target", ["everything:", "agent:contract-agent", "tool:pay", "destination:billing"])
def test_a_pause_holds_effects_back_until_it_is_lifted(office, receiver, client_of, target):
    office.offer(step())
    operator = client_of(office.operator)
    assert f'<option value="{target}"' in operator.get("/pauses/").text
    assert operator.post("/pauses/", {"target": target, "reason": "Month-end close"}).status_code == 302
    operation = office.work(office.propose())
    assert (operation.state, operation.reason, receiver.requests) == ("waiting", "paused", [])
    assert "paused" in read(client_of(office.clerk), operation)
    assert "Month-end close" in operator.get("/").text
    assert f'name="resume" value="{target}"' in operator.get("/pauses/").text

    assert "Nothing is paused" in operator.post("/pauses/", {"resume": target}, follow=True).text
    assert (office.work(operation).state, len(receiver.effects)) == ("completed", 1)
    entries = Entry.objects.filter(action__startswith="pause.").order_by("id")
    assert [each.action for each in entries] == ["pause.started", "pause.ended"]


@pytest.mark.parametrize("wrong", [{"target": "tool:nothing"}, {"target": ""}, {"target": "agent:\0"}, {"reason": " "}])
def test_a_pause_needs_a_known_target_and_a_reason(office, client_of, wrong):
    form = {"target": "everything:", "reason": "Month-end close"} | wrong
    assert client_of(office.operator).post("/pauses/", form).status_code == 422
    assert not Pause.objects.exists()


def test_an_auditor_reads_the_pauses_and_changes_none(office, client_of):
    client_of(office.operator).post("/pauses/", {"target": "everything:", "reason": "Month-end close"})
    auditor = client_of(office.user("auditor", roles=["auditor"]))
    page = auditor.get("/pauses/").text
    assert "Month-end close" in page and 'name="resume"' not in page
    for form in ({"resume": "everything:"}, {"target": "destination:billing", "reason": "Why not"}):
        assert auditor.post("/pauses/", form).status_code == 403
    assert Pause.objects.get().scope == "everything"
