"""An entry can name a value before that becomes a marked argument. The entry itself never changes."""

import io
from typing import Annotated

import pydantic
import pytest

from audit import tree
from audit.bundles import contents
from audit.models import Entry
from opsconsole.operations import agents, tool_registry
from opsconsole.operations.agent_view import for_caller
from opsconsole.operations.thread import answers, questions
from opsconsole.tools import Personal, Secret
from tests.office import Pay, fresh, step
from tests.operations.gate.editor import edit

LOG = "/admin/audit/entry/"
NAME, PIN = "Selin Demirci", "second-secret-value"
FIRST = {"invoice": "A-1", "payee": "Zeynep Karaca", "pin": "first-secret-value"}


class Marked(Pay):
    class Arguments(pydantic.BaseModel):
        invoice: str
        payee: Annotated[str, Personal]
        pin: Annotated[str, Secret]
        memo: str = ""


@pytest.fixture
def auditor(office, client_of):
    return client_of(office.user("auditor", roles=["auditor"]))


@pytest.fixture
def asked(office):
    """Proposes and asks. Returns the operation and the question's entry."""

    def asked(question, memo="", **body):
        tool_registry.register(Marked((step(),), risk="medium"))
        operation = office.propose(arguments=FIRST | {"memo": memo}, **body)
        questions.ask(operation.id, office.manager, f"agent:{office.agent.pk}", question)
        return fresh(operation), Entry.objects.get(operation=operation.id, action="question.asked")

    return asked


def replace(office, question, **changes):
    caller = agents.authenticate(office.token)
    return answers.answer_as_agent(question.operation, caller, question.position, "Yes.", FIRST | changes)


def everything(client, operation):
    """What the log, its entries' pages, the report, the CSV file and the operation's page show."""
    entries = Entry.objects.filter(operation=operation.id)
    pages = [LOG, "/audit/report/", operation.get_absolute_url(), *(f"{LOG}{each.id}/change/" for each in entries)]
    return {page: client.get(page).text for page in pages} | {"csv": client.post("/audit/csv/").getvalue().decode()}


def showing(words, texts):
    return [name for name, text in texts.items() if words in text]


@pytest.mark.parametrize("by_agent", [True, False])
def test_the_log_masks_it_until_it_is_revealed_and_still_verifies(office, asked, auditor, by_agent):
    operation, question = asked(f"Should it go to {NAME}?", memo=f"Ordered by {NAME}", rationale=f"{NAME} asked.")
    replace(office, question, payee=NAME) if by_agent else edit(operation, office.manager, payee=NAME)
    texts, page = everything(auditor, operation), f"{LOG}{question.id}/change/"
    assert showing("Demirci", texts) == []
    assert {page, "/audit/report/", "csv"} <= set(showing("Should it go to ••••?", texts))
    assert f"/audit/{question.id}/reveal/" in texts[page]
    assert NAME in auditor.post(f"/audit/{question.id}/reveal/").text
    assert contents.verify(io.BytesIO(auditor.post("/audit/bundle/").getvalue()), tree.verifiers()).erased == 0


def test_what_has_become_a_secret_is_shown_to_nobody(office, asked, auditor, client_of):
    operation, question = asked(f"Is the PIN not {PIN}?", rationale=f"Or {PIN}.", context={"other": PIN})
    operation, url = replace(office, question, pin=PIN), operation.get_absolute_url()
    texts = everything(auditor, operation) | {
        "entry revealed": auditor.post(f"/audit/{question.id}/reveal/").text,
        "page revealed": auditor.post(f"{url}reveal/").text,
        "approver": client_of(office.manager).get(url).text,
        "agent": str(for_caller(operation, agents.authenticate(office.token))),
    }
    assert showing(PIN, texts) == []
    assert {"entry revealed", "page revealed", "approver", "agent"} <= set(showing("Is the PIN not", texts))


def test_a_search_does_not_confirm_a_guess_at_it(office, asked, auditor):
    _operation, question = asked(f"Should it go to {NAME}?")
    replace(office, question, payee=NAME)
    for words, found in ("should", True), ("demirci", False), ("should demirci", False):
        assert (str(question.id) in auditor.get(LOG, {"q": words}).text) == found
        assert ("Should it go" in auditor.get("/audit/report/", {"q": words}).text) == found
        assert (b"Should it go" in auditor.post(f"/audit/csv/?q={words}").getvalue()) == found
