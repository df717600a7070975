"""Reading a thread. Its messages are audit entries, so they are masked, exported and erased with the others."""

from django.db.models import QuerySet

from audit import masking
from audit.models import Entry
from opsconsole.tools import Json

from .. import visibility
from ..agents import Caller
from ..models import Operation
from ..privacy.masking import Hindsight
from ..states import State

AGENT_ASKED, AGENT_ANSWERED = "question.asked", "question.answered"
PERSON_ASKED, PERSON_ANSWERED = "colleague.asked", "colleague.answered"
REPLACED = "proposal.replaced"
QUESTIONS, ANSWERS = (AGENT_ASKED, PERSON_ASKED), (AGENT_ANSWERED, PERSON_ANSWERED)

# What the agent reads, and by which name. What people ask each other is not among it.
KINDS = {AGENT_ASKED: "question", AGENT_ANSWERED: "answer", "approval.approved": "note", "proposal.edited": "note"}
ERASED = "[erased]"


def entries_of(operation: Operation, *actions: str) -> QuerySet[Entry]:
    if not operation.progress.has_thread:
        return Entry.objects.none()
    return Entry.objects.filter(operation=operation.id, action__in=actions).order_by("position")


def questions_for(operation: Operation, actor: object) -> list[int]:
    """The ids of the questions that a user or an agent has yet to answer, oldest first."""
    return sorted(id for id, asked in operation.progress.questions.items() if asked == str(actor))


def next_question(operation: Operation, caller: Caller) -> int | None:
    """The id of the question that holds up a decision, if this caller is the one to answer it."""
    if (
        operation.progress.questions
        and operation.state == State.AWAITING_APPROVAL
        and visibility.began(caller, operation)
    ):
        return next(iter(questions_for(operation, caller.actor)), None)
    return None


def read_by(caller: Caller, operation: Operation) -> list[Json]:
    """The thread as its agent reads it: masked, and without names. A caller that only repeated the call gets none."""
    if not (operation.progress.has_thread and visibility.began(caller, operation)):
        return []
    thread: list[Json] = []
    notes = set()  # an edit and its approval have the same one
    hindsight = Hindsight(operation)
    for entry in entries_of(operation, *KINDS):
        kind, facts = KINDS[entry.action], masking.shown(entry)
        facts |= hindsight.masks(facts)
        if kind == "note":
            if not facts.get("note") or (entry.actor, facts["note"]) in notes:
                continue
            notes.add((entry.actor, facts["note"]))
        answers = {"question": facts["question"]} if "question" in facts else {}
        thread.append({"id": entry.position, "kind": kind, "text": facts.get("note", ERASED), **answers})
    return thread
