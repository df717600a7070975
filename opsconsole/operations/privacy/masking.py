"""Keeping marked arguments out of what is written about an operation."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self
from uuid import UUID

import msgspec
from cryptography.fernet import InvalidToken
from django.db.models import Q
from msgspec.structs import replace as amended

from audit import sensitive_patterns
from audit.masking import each_text
from audit.models import Entry
from opsconsole.people.directory import user_named
from opsconsole.phrases import phrase, unless_changed
from opsconsole.text.json_walk import strings
from opsconsole.tools import Conflict, Json, JsonValue, Mail, Plan, Refusal, Step, Tool, sensitivity
from opsconsole.tools.sensitivity import DISTINCTIVE, MASK, SECRET, STAND_IN, Redactor, mask, replaced, value_at
from outbox.destinations import decrypted, encrypted
from outbox.network import Network
from outbox.outcomes import Result
from outbox.topics import Send

from .. import tool_registry
from ..models import Operation
from ..placeholders import names_in
from ..proposals import Proposal
from . import secret_arguments

UNDO = "undo_operation"
ARGUMENTS = ("arguments", "before", "after")
# Details that people, agents and receivers write. The others are the console's own words.
FREE_TEXT = ("key", "reference", "rationale", "context", "note", "detail", "saw", "result", "reply", "reason")


def _private_values(plan: Plan) -> list[JsonValue]:
    return [value_at(plan.arguments, path) for path in plan.private]


def redactor(plan: Plan, *more: JsonValue) -> Redactor:
    return Redactor((each, MASK) for each in (*_private_values(plan), *more))


def redactor_of(operation: Operation, *more: JsonValue) -> Redactor:
    return redactor(operation.plan, *masked_too(operation), *more)


def keep_masking(operation: Operation, source: Operation) -> None:
    """Also mask the private values of `source`: the version before an edit, or an undo's original."""
    known = masked_too(operation)
    if values := [each for each in (*_private_values(source.plan), *masked_too(source)) if each not in known]:
        operation.progress.masked_too = encrypted(json.dumps(known + values))


def masked_too(operation: Operation) -> list[JsonValue]:
    return json.loads(decrypted(kept)) if (kept := operation.progress.masked_too) else []


def discreet(tool: Tool, plan: Plan, sealed: dict[str, str]) -> Plan:
    if tool.marks:
        _check_lookups(tool, plan)
        plan = _marked(tool, plan, sealed)
    if any(isinstance(step.request, Mail) for step in plan.steps):
        plan = amended(plan, steps=tuple(_for_staff(step, plan) for step in plan.steps))
    return plan


def _check_lookups(tool: Tool, plan: Plan) -> None:
    """Refuse a marked argument in a look-up, since one look-up is kept to test the receiver with later."""
    paths = [("arguments", *map(str, path)) for path in tool.marks.found(plan.arguments)]
    marked = {".".join(path[:length]) for path in paths for length in range(1, len(path) + 1)}  # and what holds them
    for step in filter(None, (*plan.steps, *(each.undo for each in plan.steps))):
        templates: JsonValue = [step.lookup_path, step.lookup_query, step.lookup_body]
        if any(map(STAND_IN.search, strings(templates))) or not marked.isdisjoint(names_in(templates)):
            detail = phrase(
                "The look-up of %(step)s holds a marked argument. Ask an admin to take it out.", step=step.name
            )
            raise Conflict("not_configured", detail)


def _marked(tool: Tool, plan: Plan, sealed: dict[str, str]) -> Plan:
    """The plan with its private paths and secrets recorded, and with its title and subject masked."""
    private = tuple(path for path, level in tool.marks.found(plan.arguments).items() if level != SECRET)
    plan = amended(plan, private=tuple(sorted(private, key=str)), sealed=sealed)
    redact = redactor(plan)
    return amended(plan, title=redact(plan.title), subject=redact(plan.subject))


def _for_staff(step: Step, plan: Plan) -> Step:
    """Mask mail to staff in the plan itself, so that what is approved is what is sent."""
    mail = step.request
    if not (isinstance(mail, Mail) and mail.to_staff):
        return step
    redact = redactor(plan) if plan.private else str
    subject, text = (sensitive_patterns.masked(redact(each)) for each in (mail.subject, mail.text))
    return amended(step, request=amended(mail, subject=subject, text=text))


def without_secrets(proposal: Proposal) -> Proposal:
    """The proposal with secrets taken out of its key, reference, rationale and context."""
    redact = _finder(proposal, everything=False)

    def clean(text: str) -> str:
        return sensitive_patterns.without_tokens(redact(text) if redact else text)

    context = proposal.context and each_text(proposal.context, clean)
    key, reference = clean(proposal.key), proposal.reference and clean(proposal.reference)
    return amended(proposal, key=key, reference=reference, rationale=clean(proposal.rationale), context=context)


def reason_to_keep(operation: Operation, text: str) -> str:
    """What somebody writes about an operation, without tokens and without its secrets or those of what it undoes."""
    undone = Operation.objects.filter(pk=operation.undoes_id) if operation.undoes_id else ()
    for each in (operation, *undone):
        text = _without_secrets_of(each, text)
    return sensitive_patterns.without_tokens(text)


def _without_secrets_of(operation: Operation, text: str) -> str:
    """Mask its secrets. For a short one, mask all words of its shape, so that guessing reveals nothing."""
    secrets = _secrets_of(operation)
    if not secrets:
        return text
    text = Redactor((each, MASK) for each in secrets if len(each) >= DISTINCTIVE)(text)
    for short in {each for each in secrets if sensitivity.SHORTEST_SOUGHT <= len(each) < DISTINCTIVE}:
        shape = "".join(r"\d" if each.isdecimal() else r"[^\W\d]" if each.isalpha() else r"\D" for each in short)
        text = re.sub(rf"(?<![^\W_]){shape}(?![^\W_])", MASK, text)
    return text


def _secrets_of(operation: Operation) -> list[str]:
    plan = amended(operation.plan, sealed=operation.plan.sealed | operation.progress.former_secrets)
    with suppress(Conflict):  # if they cannot be decrypted, a person must still be able to end the operation
        return [str(each) for each in secret_arguments.secrets_of(plan).values() if not isinstance(each, bool)]
    return []


def drop_secrets(operation: Operation) -> None:
    """Take the secrets of its present plan out of the rationale and the context, as when it was proposed."""
    redact = Redactor((each, name) for name, each in secret_arguments.secrets_of(operation.plan).items())
    operation.rationale, operation.context = redact(operation.rationale), each_text(operation.context, redact)


def about_refusal(proposal: Proposal, refusal: Refusal) -> Json:
    """Audit details for a refused call. Marked values are dropped, since no operation could reveal them."""
    details: Json = {"detail": refusal.detail}
    if not _may_repeat_erased(proposal, refusal):
        named = {"requester": proposal.on_behalf_of} if proposal.on_behalf_of else {}
        details |= {"key": proposal.key, "context": proposal.context, **named}
    redact = _finder(proposal, everything=True)
    return {name: each_text(each, redact) for name, each in details.items()} if redact else details


def about_read(proposal: Proposal, plan: Plan) -> Json:
    """A read's arguments and context for its audit entry. Marked values are dropped, as for a refused call."""
    arguments, context = plan.arguments, without_secrets(proposal).context
    if plan.private:
        redact = redactor(plan)
        arguments, context = _in_values(replaced(arguments, plan.private, mask), redact), each_text(context, redact)
    return {"arguments": arguments, "context": context}


def _may_repeat_erased(proposal: Proposal, refusal: Refusal) -> bool:
    """Whether the proposal's key or context could bring back the name of an erased user or operation."""
    if refusal.code == "erased" or (proposal.on_behalf_of and not user_named(proposal.on_behalf_of)):
        return True
    return "operation" in refusal.extra and Operation.objects.filter(pk=refusal.extra["operation"], digest="").exists()


def masked_details(operation: Operation, details: Json) -> Json | None:
    """What an audit entry shows in place of these details."""
    if not _has_private(operation) and "before" not in details:
        return None
    tool = tool_registry.find(operation.tool)
    versions = {name: details[name] for name in ARGUMENTS if name in details}
    paths = {name: tool.marks.found(each) if tool else {} for name, each in versions.items()}
    values = [
        value_at(versions[name], path) for name in paths for path, level in paths[name].items() if level != SECRET
    ]
    redact = redactor_of(operation, *values)
    masked = {name: _in_values(replaced(each, paths[name], mask), redact) for name, each in versions.items()}
    said = {name: msgspec.to_builtins(details[name], enc_hook=str) for name in FREE_TEXT if name in details}
    return masked | {name: each_text(each, redact) for name, each in said.items()}


class Hindsight:
    """Masks, as an operation's entries are read, what was marked only after they were written. They cannot change."""

    def __init__(self, operation: Operation, *, reveal: bool = False) -> None:
        private, secrets = [], _secrets_of(operation)
        if not reveal:
            private = _private_values(operation.plan)
            with suppress(InvalidToken):  # the log has to open under another installation secret too
                private += masked_too(operation)
        self._in_text = Redactor((each, MASK) for each in (*private, *secrets))
        # An argument may equal a short secret by chance, and a mask would give that away.
        distinctive = [each for each in secrets if len(each) >= DISTINCTIVE]
        self._in_arguments = Redactor((each, MASK) for each in (*private, *distinctive))

    @classmethod
    def of(cls, entries: Iterable[Entry], *, reveal: bool = False) -> dict[UUID | None, Self]:
        """One for each of these entries' operations that has, or has had, a marked argument."""
        marked = Q(shown__contains='"private":') | Q(shown__contains='"sealed":')
        marked |= Q(progress__has_any_keys=["masked_too", "former_secrets"])
        operations = Operation.objects.filter(marked, pk__in={each.operation for each in entries if each.operation})
        return {each.id: cls(each, reveal=reveal) for each in operations.only("shown", "progress")}

    def masks(self, details: Json) -> Json:
        """Other values for those details that hold something marked."""
        masked = {name: _in_values(details[name], self._in_arguments) for name in ARGUMENTS if name in details}
        masked |= {name: each_text(details[name], self._in_text) for name in FREE_TEXT if name in details}
        return {name: each for name, each in masked.items() if each != details[name]}


def masked_text(operation: Operation, text: str) -> str:
    """Mask text that every reader will see, such as a request's path."""
    redacted = redactor_of(operation)(text) if _has_private(operation) else text
    return unless_changed(text, sensitive_patterns.masked(redacted))


def with_masked_summary(send: Send, operation: Operation, step: Step) -> Send:
    """Mask a result's summary, which can name mail recipients and is shown in lists."""
    if not (isinstance(step.request, Mail) and _has_private(operation)):
        return send

    async def perform(network: Network) -> Result:
        result = await send.perform(network)
        if (summary := masked_text(operation, result.summary)) == result.summary:
            return result
        return replace(result, summary=summary, reply=f"{result.summary}\n{result.reply}")

    return Send(send.request, perform)


def _has_private(operation: Operation) -> bool:
    return bool(operation.plan.private or operation.progress.masked_too)


def masked_arguments(operation: Operation) -> Json:
    plan, redact = operation.plan, redactor_of(operation)
    arguments = replaced(plan.arguments, plan.private, mask)
    masked: Json = _in_values(arguments, lambda text: sensitive_patterns.masked(redact(text)))
    return masked


def _in_values(value: JsonValue, redact: Callable[[str], str]) -> Any:
    """Redact the values but not the names, which a step's placeholders need."""
    if isinstance(value, dict):
        return {name: _in_values(each, redact) for name, each in value.items()}
    return [_in_values(each, redact) for each in value] if isinstance(value, list) else each_text(value, redact)


def _finder(proposal: Proposal, *, everything: bool) -> Callable[[str], str] | None:
    tool = tool_registry.find(proposal.tool)
    if not tool or not (tool.marks or tool.name == UNDO):
        return None
    name, arguments = tool_registry.respelled(proposal.tool, proposal.arguments)
    if name == UNDO:
        with suppress(ValueError, Operation.DoesNotExist):
            original = Operation.objects.get(pk=UUID(str(arguments.get("operation"))))
            return partial(_without_secrets_of, original)
    found = [(value_at(arguments, path), level) for path, level in tool.marks.found(arguments).items()]
    if everything:
        return Redactor((each, MASK) for each, _level in found)
    return Redactor((each, secret_arguments.stand_in(name, each)) for each, level in found if level == SECRET)
