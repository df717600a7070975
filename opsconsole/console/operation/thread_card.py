"""The card on an operation's page with its questions and answers."""

from dataclasses import dataclass

from approvals import seats
from opsconsole.operations.models import Operation
from opsconsole.operations.thread import messages, questions
from opsconsole.people.models import User

from ..audit.timeline import Event, events_of
from .gate_card import Gate


@dataclass(frozen=True, slots=True)
class Exchange:
    question: Event
    answers: list[Event]
    is_open: bool
    is_yours: bool  # to answer


@dataclass(frozen=True, slots=True)
class Thread:
    exchanges: list[Exchange]
    addressees: list[tuple[str, str]]  # whom this user may ask


def thread_of(operation: Operation, gate: Gate | None, user: User, *, reveal: bool) -> Thread:
    entries = [] if operation.erased else messages.entries_of(operation, *messages.QUESTIONS, *messages.ANSWERS)
    events, yours = events_of(entries, reveal=reveal), messages.questions_for(operation, user.actor)
    exchanges = [
        Exchange(
            asked,
            [each for each in events if each.facts.get("question") == asked.entry.position],
            is_open=asked.entry.position in operation.progress.questions,
            is_yours=asked.entry.position in yours and not user.only_reads,
        )
        for asked in events
        if asked.entry.action in messages.QUESTIONS
    ]
    if gate and gate.is_open and user.pk in seats.entitled(gate.approval.panel):
        return Thread(exchanges, list(questions.addressees(operation, gate.approval, user).items()))
    return Thread(exchanges, [])
