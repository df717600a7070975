"""Audit entries in plain words."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import msgspec
from django.utils.safestring import SafeString
from django.utils.translation import gettext, gettext_lazy as _

from approvals.models import byline
from audit import masking
from audit.models import Entry
from opsconsole.operations.gate.edits import EDITED
from opsconsole.operations.models import Agent
from opsconsole.operations.privacy.masking import Hindsight
from opsconsole.operations.states import Reason
from opsconsole.operations.thread import messages
from opsconsole.people.languages import translated
from opsconsole.people.models import User
from opsconsole.phrases import declared
from opsconsole.store.cache import remembered
from opsconsole.tools import Json
from outbox.models import Attempt

from ..diff import Difference, differences
from ..labels import OUTCOMES, STATES, Sign, leg_name, outcome_sign
from ..masked_view import REVEALED
from . import detail_labels
from .action_labels import ELSEWHERE, SERVICES, action_in_words

REVISIONS = (EDITED, messages.REPLACED)
ACTIONS = {
    "proposal.accepted": Sign(_("%(by)s proposed it"), "lightbulb", "info"),
    "proposal.replayed": Sign(_("%(by)s asked again with the same key, and got this same operation"), "repeat"),
    "proposal.duplicate": Sign(_("%(by)s proposed the same again, and got this same operation"), "repeat"),
    "proposal.refused": Sign(_("A proposal by %(by)s was refused"), "block", "bad"),
    EDITED: Sign(_("%(by)s edited it"), "edit", "warn"),
    messages.REPLACED: Sign(_("%(by)s replaced its proposal"), "edit", "warn"),
    **dict.fromkeys(messages.QUESTIONS, Sign(_("%(by)s asked %(asked)s"), "help", "info")),
    messages.AGENT_ANSWERED: Sign(_("The agent %(by)s answered, in its own words"), "format_quote"),
    messages.PERSON_ANSWERED: Sign(_("%(by)s answered"), "send"),
    "approval.requested": Sign(_("Approval was asked for"), "hourglass_top", "info"),
    "approval.approved": Sign(_("%(by)s approved it"), "thumb_up", "good"),
    "approval.standing": Sign(_("The standing approval “%(rule)s” allowed it"), "verified", "good"),
    "approval.rejected": Sign(_("%(by)s rejected it"), "thumb_down", "bad"),
    "decision.refused": Sign(_("A decision by %(by)s was not accepted"), "block", "warn"),
    "rejection.lifted": Sign(_("%(by)s allowed it to be proposed again"), "lock_open"),
    "cancellation.requested": Sign(_("%(by)s asked to cancel it"), "cancel"),
    "cancellation.refused": Sign(_("%(by)s asked to cancel it, but too late"), "block", "warn"),
    "step.attempted": Sign(_("Attempt %(attempt)s to send “%(step)s” to %(destination)s"), "send"),
    "step.answered_late": Sign(_("A late answer to “%(step)s” arrived"), "alarm", "warn"),
    "report.applied": Sign(_("%(by)s reported that “%(step)s” took effect"), "move_to_inbox"),
    "report.not_applied": Sign(_("%(by)s reported that “%(step)s” did not take effect"), "move_to_inbox"),
    "task.reassigned": Sign(_("%(by)s reassigned its task"), "assignment_ind"),
    "task.done": Sign(_("%(by)s settled its task"), "task_alt"),
    "task.reopened": Sign(_("%(by)s reopened its task"), "undo"),
    "task.noted": Sign(_("%(by)s wrote a note on its task"), "edit_note"),
    "task.moved": Sign(_("Its task's dates moved with the contract's"), "update"),
    "task.updated": Sign(_("%(by)s updated its task"), "edit"),
    "lookup.attempted": Sign(_("The console asked %(destination)s whether “%(step)s” had arrived"), "search"),
    REVEALED: Sign(_("%(by)s revealed its masked values"), "visibility", "warn"),
    "restore.doubted": Sign(_("A restore from a backup put its steps in doubt"), "history", "warn"),
    "erasure.applied": Sign(_("%(by)s erased its data"), "delete_forever"),
    "erasure.recipient_removed": Sign(_("%(by)s erased somebody from among its recipients"), "person_remove"),
    "takeover.taken": Sign(_("%(by)s took it over"), "front_hand"),
    "takeover.happened": Sign(_("%(by)s recorded that “%(step)s” happened"), "front_hand"),
    "takeover.send_again": Sign(_("%(by)s recorded that “%(step)s” did not happen, and should be sent"), "front_hand"),
    "takeover.compensate": Sign(_("%(by)s decided to undo what was done"), "front_hand"),
    "takeover.abandon": Sign(_("%(by)s decided to end it"), "front_hand"),
    "takeover.took_effect": Sign(_("%(by)s recorded that “%(step)s” took effect"), "front_hand"),
    "takeover.no_effect": Sign(_("%(by)s recorded that “%(step)s” did not take effect"), "front_hand"),
    "takeover.seen": Sign(_("%(by)s dealt with the late answer"), "front_hand"),
    "audit.exported": Sign(_("%(by)s exported from the audit log"), "download"),
    **{f"operation.{state}": sign for state, sign in STATES.items()},
}
ONCE_ERASED = {  # where the usual words would be little but blanks
    "step.attempted": Sign(_("An attempt to send"), "send"),
    "lookup.attempted": Sign(_("A look-up"), "search"),
}


@dataclass(frozen=True, slots=True)
class Event:
    entry: Entry
    sign: Sign
    remark: str
    facts: Json
    masked_since: Json  # the facts that are masked further than when they were written
    is_vague: bool  # partly erased, so two that read the same may differ

    @property
    def details(self) -> str:
        """The entry's details as JSON, masked."""
        return msgspec.json.encode(masking.shown(self.entry) | self.masked_since, enc_hook=str).decode()

    @property
    def differences(self) -> list[Difference]:
        edit = self.facts if self.entry.action in REVISIONS else {}
        return list(differences(edit.get("before"), edit.get("after")))

    @property
    def is_an_agents_answer(self) -> bool:
        return self.entry.action == messages.AGENT_ANSWERED

    @property
    def outline(self) -> SafeString:
        if self.facts.get("reason") in Reason.values:  # the remark is the reason with its detail filled in
            facts = {name: each for name, each in self.facts.items() if name != "detail"}
            return detail_labels.outline(facts | {"reason": self.remark})
        return detail_labels.outline(self.facts, edited=self.entry.action in REVISIONS)


def events_of(entries: Iterable[Entry], *, reveal: bool = False) -> list[Event]:
    """The timeline's events. For an erased entry, the step comes from the attempt that was stored with it."""
    entries = list(entries)
    erased = {entry.operation for entry in entries if not entry.details and entry.action in ONCE_ERASED}
    attempts = Attempt.objects.filter(subject__in=erased, late=False, payload__has_key="leg")
    calls = {
        (subject, at): {"step": step, "destination": destination, "attempt": number}
        for subject, at, step, destination, number in attempts.values_list(
            "subject", "ended_at", "payload__leg", "destination", "number"
        )
    }
    hindsight = Hindsight.of(entries, reveal=reveal)
    return [
        _event(
            each,
            masking.shown(each, reveal=reveal),
            hindsight.get(each.operation),
            calls.get((each.operation, each.at)) if each.action in ONCE_ERASED else None,
        )
        for each in entries
    ]


def event_of(entry: Entry, *, reveal: bool = False) -> Event:
    return events_of([entry], reveal=reveal)[0]


def _event(entry: Entry, facts: Json, hindsight: Hindsight | None, call: Json | None) -> Event:
    masked_since = hindsight.masks(facts) if hindsight else {}
    facts |= masked_since
    if "by" not in facts or entry.actor in SERVICES:
        facts["by"] = _name_of(entry.actor)
    told = (call or {}) | facts
    words = defaultdict(lambda: gettext("(erased)"), told)
    if told.get("step"):
        words["step"] = leg_name(told["step"])
    if facts.get("on_behalf_of"):
        words["by"] = byline(words["by"], facts["on_behalf_of"])
    unnamed = None if "step" in told else ONCE_ERASED.get(entry.action)
    known = unnamed or ACTIONS.get(entry.action)
    sign = (
        Sign(str(known.label) % words, known.icon, known.tone)
        if known
        else Sign(action_in_words(entry.action), "circle")
    )
    return Event(entry, sign, _remark(entry, facts), facts, masked_since, bool(unnamed or words.keys() - told.keys()))


def _name_of(actor: str) -> str:
    """The actor's name. An erased entry still has the actor's id, and an erased user is erased:ID."""
    kind, _colon, id = actor.partition(":")
    if kind == "service":
        return str(SERVICES.get(actor, id))
    return _names(kind).get(id, actor)


@remembered
def _names(kind: str) -> dict[str, str]:
    named = User.objects.values_list("pk", "username") if kind == "user" else Agent.objects.values_list("pk", "name")
    return {str(pk): name for pk, name in named}


def choices() -> list[tuple[str, str]]:
    """What the log's filter suggests: each action with its words, and each family of actions."""
    blanks: dict[str, str] = defaultdict(lambda: "…")
    actions = {action: str(sign.label) % blanks for action, sign in ACTIONS.items()}
    actions |= {action: str(words) for action, words in ELSEWHERE.items()}
    return sorted((actions | {action.partition(".")[0]: "" for action in actions}).items())


def runs(entries: Iterable[Entry], *, reveal: bool = False) -> list[list[Event]]:
    """Group neighbours that read the same, so that an agent's retries do not bury the rest."""
    return [list(run) for _words, run in groupby(events_of(entries, reveal=reveal), _reading)]


def _reading(event: Event) -> object:
    return event.entry.id if event.is_vague else (event.entry.actor, event.sign.label, event.remark)


def request_in_words(request: str) -> str:
    """What an attempt sent. Only a mail's record has words."""
    rest = request.removeprefix("mail to ")
    return request if rest == request else gettext("mail to %s") % rest


def _remark(entry: Entry, facts: Json) -> str:
    if facts.get("reason") in Reason.values:
        return Reason(facts["reason"]).explained(facts.get("detail", ""))
    saw = declared(facts.get("saw", ""))
    if entry.action.startswith("step.") and entry.outcome in OUTCOMES:
        return f"{outcome_sign(entry.outcome, saw).label}: {translated(saw)}".removesuffix(": ")
    return str(facts.get("note") or translated(saw) or facts.get("detail") or "")
