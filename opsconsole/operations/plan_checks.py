"""Refusing a plan that could not be carried out as it reads, before anyone approves it or a first step is sent."""

import json
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec
from django.utils.translation import gettext as _
from msgspec.structs import replace

from opsconsole.phrases import in_english, phrase
from opsconsole.text.json_walk import map_strings
from opsconsole.tools import (
    MAIL,
    Conflict,
    Function,
    Http,
    InvalidArguments,
    Json,
    JsonValue,
    Mail,
    Plan,
    Recovery,
    Step,
    Tool,
)
from opsconsole.tools.argument_errors import Complaint
from outbox.headers import fixed_header_problems
from outbox.reply_rules import rule_problems

from .http_requests import filled, form_text, lookup_of, requests_of, templates_of
from .placeholders import PLACEHOLDER, Unfillable, names_in

UNDO = "undo_operation"  # the console carries out its effect
LONGEST_PATH = 8000  # what common servers take
KNOWN_LATER = re.compile(r"\{(key|result(\.[^.{}]+)+)\}")

_read_back = msgspec.json.Decoder(Plan).decode
_sound_steps: dict[str, tuple[Step, ...]] = {}  # each tool's latest: a declared tool's are the same in every plan


class StepProblem(NamedTuple):
    step: object
    key: str
    problem: object

    def __str__(self) -> str:
        return ": ".join(filter(None, (_("step “%s”") % (self.step,), self.key, str(self.problem))))


def checked(tool: Tool, plan: Plan) -> Plan:
    """The plan that a tool has returned, or a refusal that names the tool's mistake."""
    for problem in _problems(tool, plan):
        detail = phrase(
            "The tool %(tool)s made a plan that cannot be carried out. Ask an admin to correct it. %(problem)s",
            tool=tool.name,
            problem=problem,
        )
        raise Conflict("invalid_plan", detail)
    _sound_steps[tool.name] = () if plan.effect else plan.steps
    return plan


def check_filling(steps: tuple[Step, ...], arguments: Json) -> None:
    """Refuse arguments that leave a placeholder without a value that is safe where it stands."""
    values = {"arguments": arguments}
    try:
        for step in filter(None, (*steps, *(each.undo for each in steps))):
            for request in requests_of(step).values():
                if not _takes_any_arguments(request):
                    _check_request(request, values)
    except Unfillable as error:
        raise InvalidArguments(Complaint("", error.args[0])) from None


def _takes_any_arguments(request: Http) -> bool:
    """Whether the arguments stand nowhere but, whole, as a JSON body."""
    in_address = request.query or "{" in KNOWN_LATER.sub("", request.path)
    return not in_address and request.encoding == "json" and request.body in (None, "{arguments}")


def _check_request(request: Http, values: Json) -> None:
    early = replace(request, **_early(templates_of(request)))
    sent = filled(early, values)
    if len(sent.path) > LONGEST_PATH and (names := ", ".join(names_in([early.path, early.query]))):
        raise Unfillable(phrase("%(names)s is too long to stand in a path", names=names))
    if sent.encoding == "form":
        form_text(sent.body)


def step_problems(steps: tuple[Step, ...], *, has_effect: bool = False) -> Iterator[StepProblem]:
    """With `has_effect`, a {result.NAME} that names no step may be part of what the tool's own effect returns."""
    done: list[str] = []
    for step in steps:
        if not step.name or ":" in step.name:  # an undo is recorded under its step's name and ":undo"
            yield StepProblem(step.name, "name", _("Give a name, with no colon in it."))
        if step.name in done:
            yield StepProblem(step.name, "name", _("Two steps have this name."))
        for call, prefix, known in ((step, "", done), (step.undo, "undo.", [*done, step.name])):
            if call:
                missing = {each.name for each in steps}.difference(known) if has_effect else None
                for key, problem in _call_problems(call, known, missing):
                    yield StepProblem(step.name, prefix + key, problem)
        done.append(step.name)


def _problems(tool: Tool, plan: Plan) -> Iterator[str]:
    try:
        _read_back(msgspec.json.encode(plan, enc_hook=in_english))  # a struct does not check its fields' types
        if not set(map(type, plan.business_key)) <= {str}:
            json.dumps(plan.business_key, allow_nan=False)
    except (msgspec.MsgspecError, TypeError, ValueError) as error:
        yield f"{error}."
        return
    if plan.approvals < 1:
        yield _("It must ask for at least one approval.")
    if plan.effect and not _has_own(tool, "apply") and tool.name != UNDO:
        yield _("It has an effect, but the tool has no apply method.")
    if plan.effect and tool.reversible and not _has_own(tool, "undo"):
        yield _("The tool is reversible, but has no undo method.")
    for name in tool.lookalike_key:
        if name not in plan.arguments and name not in tool.schema().get("properties", ()):
            yield _("Its lookalike_key names “%s”, which is not an argument.") % name
    if plan.effect or plan.steps != _sound_steps.get(tool.name):
        yield from map(str, step_problems(plan.steps, has_effect=bool(plan.effect)))


def _has_own(tool: Tool, method: str) -> bool:
    return getattr(getattr(tool, method), "__func__", None) is not getattr(Tool, method)


def _call_problems(step: Step, done: Collection[str], missing: Collection[str] | None) -> Iterator[tuple[str, str]]:
    """`missing` are the only results that cannot be used yet. Without it, only those of `done` can."""
    if isinstance(step.request, Mail) != (step.destination == MAIL):
        yield "destination", _("Mail goes to the mail server, and nothing else does.")
    if isinstance(step.request, Mail):
        if not step.request.to:
            yield "to", _("Give at least one recipient.")
    elif step.recovery == Recovery.LOOKUP and not isinstance(step.request, Function):
        yield from _lookup_problems(step)
    yield from rule_problems(step)
    if isinstance(step.request, Http) and step.request.headers:
        yield from ((f"headers.{name}", problem) for name, problem in _header_problems(step.request))
    for prefix, request in requests_of(step).items():
        if request.path[:1] not in ("", "/", "?"):  # it would run on into the destination's host name
            yield f"{prefix}path", _("Start with /.")
        if request.encoding == "form" and not _can_be_form(request.body):
            yield f"{prefix}body", _("A form's body is a table, or one placeholder for arguments.")
        for key, template in templates_of(request).items():
            for name in names_in(template) if template else ():
                source, first, *_rest = [*name.split("."), ""]
                if source == "result" and (first not in done if missing is None else first in missing):
                    yield prefix + key, _("{%s} is not the result of an earlier step.") % name


def _lookup_problems(step: Step) -> Iterator[tuple[str, str]]:
    lookup = lookup_of(step)
    if not lookup.path or not ("key" in names_in(templates_of(lookup)) or "{key}" in step.found_when):
        yield (
            "lookup_path",
            _("Recovery by lookup needs a lookup_path with {key} in it, or in its query, its body or found_when."),
        )
    if lookup.method == "GET" and lookup.body is not None:
        yield "lookup_body", _("A GET has no body.")
    if lookup.method == "POST" and not step.found_when:  # or a call that creates something would pass for a search
        yield "found_when", _("A look-up by POST needs found_when.")
    for key in ("found_when", "not_found_when"):
        if set(names_in(getattr(step, key))) - {"key"}:
            yield key, _("The only placeholder in an expression is {key}.")


def _header_problems(request: Http) -> Iterator[tuple[str, str]]:
    yield from fixed_header_problems(request.headers)
    for name, value in request.headers.items():
        if name.lower() == request.key_header.lower():
            yield name, _("This header carries the step's key.")
        elif PLACEHOLDER.search(value):
            yield name, _("A header is fixed text. To send the key in one, name it in key_header.")


def _can_be_form(body: JsonValue) -> bool:
    if isinstance(body, str):
        return body.startswith("{arguments") and bool(PLACEHOLDER.fullmatch(body))
    return body is None or isinstance(body, dict)


def _early[V: JsonValue](template: V) -> V:
    """The template with a space for each value that is known only once the operation runs."""
    return map_strings(template, lambda text: KNOWN_LATER.sub(" ", text))
