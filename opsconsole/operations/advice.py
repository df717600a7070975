"""An operation as an agent sees it, with what to do next in plain words."""

from django.utils import translation

from opsconsole.people.notifications import operation_url
from opsconsole.tools import Json

from . import replies
from .joiners import without_names
from .models import Operation
from .states import State

NOT_AGAIN = "Do not propose it again; ask for this operation later."
ACCEPTED = "The receiver has accepted {} (HTTP 202), and has not yet said that it is carried out."
ERASED = "Its arguments and its result have since been erased."
EDITED = "An approver edited {}: `arguments` holds the values that count, not those you sent. Tell the user."

# What has happened, then the operation's own reason, then what to do.
ADVICE: dict[str, tuple[str, str]] = {
    State.AWAITING_APPROVAL: ("Nothing has happened yet: a person has to approve this.", NOT_AGAIN),
    State.PROCESSING: ("This is accepted and under way.", NOT_AGAIN),
    State.WAITING: ("This is accepted, and will go on by itself.", NOT_AGAIN),
    State.UNCERTAIN: ("This has not failed.", NOT_AGAIN),
    State.NEEDS_HUMAN: ("A person has been asked to take this over.", NOT_AGAIN),
    State.COMPENSATING: ("What was done is being undone.", NOT_AGAIN),
    State.COMPLETED: ("Done.", "Do not propose it again."),
    State.COMPENSATED: (
        "All that was done has been undone.",
        "Tell the user. A repeat would need a person's approval.",
    ),
    State.ABANDONED: (
        "A person ended this. Part of it stands, or may stand.",
        "Tell the user; do not propose it again.",
    ),
    State.REJECTED: ("A person rejected this, and nothing happened.", "Tell the user; do not propose the same again."),
    State.EXPIRED: ("This expired, and nothing happened.", "If it is still wanted, propose it under a new key."),
    State.CANCELLED: ("This was cancelled, and nothing happened.", "If it is wanted, propose it under a new key."),
    State.FAILED: ("This failed, and nothing happened.", "Once the cause is mended, propose it under a new key."),
}


def for_agent(operation: Operation) -> Json:
    happened, next_step = ADVICE[operation.state]
    if replies.only_accepted(operation):
        happened = ACCEPTED.format("the undo" if operation.progress.undoing else "this")
    explanation, said = "", replies.reason_for_agent(operation)
    if operation.reason:
        with translation.override(None):
            explanation = without_names(operation).explanation
    cancelling = "It will be cancelled once the call under way is settled." if operation.cancellation_waits else ""
    edited = EDITED.format(", ".join(operation.progress.edited)) if operation.progress.edited else ""
    erased = ERASED if operation.erased else ""
    sentences = [
        each if each.endswith(".") else f"{each}."
        for each in (happened, explanation, said, edited, cancelling, erased, next_step)
        if each
    ]
    return {
        "id": operation.id,
        "tool": operation.tool,
        "state": operation.state,
        "risk": operation.risk,
        "arguments": operation.plan.arguments,
        "digest": operation.digest,
        "result": operation.result,
        "message": " ".join(sentences),
        "url": operation_url(operation.id),
    }
