"""A declared tool's steps: what may be written, and the `Step`s that it stands for."""

import re
from collections.abc import Collection, Iterator
from typing import Any, Literal, cast

import pydantic
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from pydantic_core import ErrorDetails

from opsconsole.operations.placeholders import PLACEHOLDER, names_in
from opsconsole.operations.plan_checks import about_step, step_problems
from opsconsole.text.json_walk import strings
from opsconsole.text.suggestions import suggestion
from opsconsole.tools import MAIL, Http, JsonValue, Recovery, Step
from outbox.models import Destination, header_validator, name_validator
from outbox.reply_rules import EXPRESSIONS

MOST_STEPS = 20
PATH = re.compile(r"/[!\"$-z|~]*")  # printable ASCII without # or braces
MEANT_AS_PLACEHOLDER = re.compile(r"\{[\w.-]+\}")
TRANSPORT_HEADER = re.compile(r"host|connection|content-.*|transfer-encoding|te|trailer|upgrade|expect", re.IGNORECASE)


class _Call(pydantic.BaseModel, extra="forbid", strict=True):
    destination: str = ""
    path: str
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    body: Any = None
    key_header: str = "Idempotency-Key"
    recovery: Literal["human", "resend", "lookup"] = "human"
    lookup_path: str = ""
    dedupe_hours: float = pydantic.Field(24, gt=0, le=100_000)
    applied_when: str = ""
    refused_when: str = ""
    retry_when: str = ""
    found_when: str = ""

    def as_step(self, name: str, destination: str, **options: Any) -> Step:
        usual = None if self.method in ("GET", "DELETE") else "{arguments}"
        request = Http(self.path, self.method, self.body if "body" in self.model_fields_set else usual, self.key_header)
        lookup_path = self.lookup_path if self.recovery == "lookup" else ""
        options |= {key: getattr(self, key) for key in EXPRESSIONS}
        return Step(name, destination, request, Recovery(self.recovery), lookup_path, self.dedupe_hours, **options)


class _Step(_Call):
    name: str = pydantic.Field(max_length=64)
    destination: str
    critical: bool = True
    undo: _Call | None = None


def read_steps(document: JsonValue) -> tuple[Step, ...]:
    if not isinstance(document, list) or not 1 <= len(document) <= MOST_STEPS:
        raise ValidationError(_("Give a list of 1 to %d steps.") % MOST_STEPS)
    return tuple(_read_step(entry, number) for number, entry in enumerate(document, 1))


def _read_step(entry: JsonValue, number: int) -> Step:
    try:
        step = _Step.model_validate(entry)
    except pydantic.ValidationError as error:
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")  # a typo explains the rest
        name = entry.get("name", number) if isinstance(entry, dict) else number
        raise _wrong(name, ".".join(map(str, fault["loc"])), _in_words(fault)) from None
    undo = step.undo and step.undo.as_step(f"undo-{step.name}", step.undo.destination or step.destination)
    return step.as_step(step.name, step.destination, critical=step.critical, undo=undo)


def _in_words(fault: ErrorDetails) -> str:
    if fault["type"] == "extra_forbidden":
        *within_undo, key = fault["loc"]
        return _("Unknown key.") + " " + suggestion(str(key), (_Call if within_undo else _Step).model_fields)
    return _("Give a table.") if fault["type"] == "model_type" else f"{fault['msg']}."


def check_steps(steps: tuple[Step, ...], arguments: Collection[str]) -> None:
    """Refuse what could not be sent. `arguments` are the names that the schema declares."""
    for step in steps:
        if not cast(re.Pattern[str], name_validator.regex).search(step.name):
            raise _wrong(step.name, "name", name_validator.message)
        for key, problem in _problems(step, arguments):
            raise _wrong(step.name, key, problem)
        for key, problem in _problems(step.undo, arguments) if step.undo else ():
            raise _wrong(step.name, f"undo.{key}", problem)
    for problem in step_problems(steps):
        raise ValidationError(problem)


def calls_of(steps: tuple[Step, ...]) -> Iterator[tuple[Step, Http]]:
    for step in steps:
        for call in filter(None, (step, step.undo)):
            assert isinstance(call.request, Http)
            yield call, call.request


def header_problem(name: str) -> str:
    if not cast(re.Pattern[str], header_validator.regex).search(name):
        return str(header_validator.message)
    return _("The console sets the %s header itself.") % name if TRANSPORT_HEADER.fullmatch(name) else ""


def misspelt_placeholders(template: JsonValue) -> Iterator[str]:
    for text in strings(template):
        yield from MEANT_AS_PLACEHOLDER.findall(PLACEHOLDER.sub(" ", text))


def _problems(step: Step, arguments: Collection[str]) -> Iterator[tuple[str, str]]:
    request, destination = step.request, Destination.objects.filter(name=step.destination).first()
    assert isinstance(request, Http)
    if step.destination == MAIL:
        yield "destination", _("A declared step is an HTTP call, and cannot go to the mail server.")
    elif destination is None:
        yield "destination", _("“%s” does not exist.") % step.destination
    elif request.key_header.lower() == destination.credential_header.lower():
        yield "key_header", _("This header carries the destination's credential.")
    if problem := header_problem(request.key_header):
        yield "key_header", problem
    if request.method == "GET" and request.body is not None:
        yield "body", _("A GET has no body.")
    paths = {"path": request.path}
    if step.lookup_path:
        paths["lookup_path"] = step.lookup_path
    for key, template in (paths | {"body": request.body}).items():
        for problem in _placeholder_problems(template, arguments):
            yield key, problem
    for key, path in paths.items():
        if not PATH.fullmatch(PLACEHOLDER.sub("x", path)):
            yield key, _("Start with / and use ASCII, with spaces, # and braces percent-encoded.")
        if "arguments" in names_in(path):
            yield key, _("A path takes single arguments: write {arguments.NAME}.")


def _placeholder_problems(template: JsonValue, arguments: Collection[str]) -> Iterator[str]:
    for written in misspelt_placeholders(template):
        yield _("%s is not a placeholder. Use {key}, {arguments.NAME} or {result.STEP.NAME}.") % written
    for name in names_in(template):
        source, *parts = name.split(".")
        if source == "arguments" and parts and parts[0] not in arguments:
            yield _("{%s} is not among the schema's properties.") % name


def _wrong(step: object, key: str, problem: object) -> ValidationError:
    return ValidationError(about_step(step, key, problem))
