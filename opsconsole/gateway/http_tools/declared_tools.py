"""Tools that an admin declares in configuration, with no code."""

import json
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from audit import sensitive_patterns
from opsconsole.operations.placeholders import Unfillable, fill_body
from opsconsole.phrases import phrase, remark
from opsconsole.tools import (
    Call,
    Conflict,
    Function,
    InvalidArguments,
    Json,
    Mcp,
    Plan,
    Recovery,
    Risk,
    Run,
    Step,
    Tool,
)
from opsconsole.tools.argument_errors import Complaint
from opsconsole.tools.sensitivity import Marks
from outbox.models import Destination
from outbox.reply_rules import ANY_TOOL_ERROR
from outbox.transports import mcp_definitions

from ..models import Declaration
from ..schemas.argument_names import ArgumentNames
from ..schemas.integers import check_long_integers
from ..schemas.validation import Schema, as_label, in_words
from .steps import read_steps

HELD = remark("its server has changed the tool, which is held")
CHANGED = remark("the tool has changed since it was approved")
PATH_CHANGED = remark("its server's path has changed to “%(path)s” since it was approved")
FUNCTION_HELD = remark("its function has changed, and the tool is held")
CALL = "call"  # the one step of a function, whose value is so the operation's result.call
LONGEST_TITLE = 200


def offered() -> dict[str, Tool]:
    active = (
        Declaration.objects.filter(is_active=True).select_related("approver_group", "server").defer("server__listing")
    )
    return {row.name: tool_of(row) for row in active if row.schema}  # a function has none until it is stated


def tool_of(row: Declaration) -> Tool:
    return (McpTool if row.server_id else FunctionTool if row.runs_in else DeclaredTool)(row)


class DeclaredTool(Tool):
    """A declared tool. It is cached until configuration changes, so its schema is compiled once."""

    transactional = False

    def __init__(self, row: Declaration) -> None:
        self._row = row
        self.name, self.description = row.name, row.description
        self.version, self.repeatable = str(row.version), row.repeatable
        self.lookalike_key = tuple(row.lookalike_key)
        self.declared_risk, self.declared_approvals = Risk(row.risk), row.approvals

    def schema(self) -> Json:
        schema: Json = json.loads(self._row.schema)
        return schema

    @cached_property
    def marks(self) -> Marks:
        return self._schema.marks

    def validate(self, arguments: Json) -> Json:
        if not self._row.takes_unnamed and (unnamed := self._names.complaints(arguments)):
            raise InvalidArguments(*unnamed, *self._schema.complaints(self._schema.completed(arguments, self.schema())))
        arguments = self._schema.validate(arguments)
        try:
            fill_body(self._row.title, {"arguments": arguments})
        except Unfillable as error:
            raise InvalidArguments(Complaint("", error.args[0])) from None
        return arguments

    def plan(self, call: Call) -> Plan:
        row, arguments = self._row, call.arguments
        public = self.marks.masked(arguments)  # before it is shortened, which could leave half a value
        about = row.subject or next(iter(row.business_key), None)
        subject = _short(str(in_words(public[about]))) if about in arguments else ""
        if row.title:
            title = str(in_words(fill_body(row.title, {"arguments": public})))
        else:
            title = f"{as_label(row.name)}: {subject}" if subject else as_label(row.name)
        return Plan(
            _short(title),
            arguments,
            self.declared_risk,
            group=self._group,
            approvals=self.declared_approvals,
            subject=subject,
            business_key=tuple(arguments[name] for name in row.business_key),
            facts=self._schema.facts(arguments),
            steps=self._steps,
        )

    def key_arguments(self, plan: Plan) -> tuple[str, ...]:
        return tuple(self._row.business_key)

    def group_now(self, plan: Plan) -> str:
        return self._group

    @property
    def _group(self) -> str:
        return self._row.approver_group.name if self._row.approver_group else ""

    @cached_property
    def _schema(self) -> Schema:
        return Schema(self.schema())

    @cached_property
    def _steps(self) -> tuple[Step, ...]:
        return read_steps(json.loads(self._row.steps))

    @cached_property
    def _names(self) -> ArgumentNames:
        return ArgumentNames(self.schema())


class McpTool(DeclaredTool):
    """A tool of another MCP server, as an admin accepted it."""

    long_integers = True

    def __init__(self, row: Declaration) -> None:
        super().__init__(row)
        assert row.server
        self.only_reads, self.switched_off, self._path = row.is_read, not row.server.is_active, row.server.path
        self.spellings = {name: {} for name in row.given_names}

    @property
    def listed_name(self) -> str:
        return self._row.listed_name

    def path_now(self, request: Mcp) -> str:
        return self._path

    def validate(self, arguments: Json) -> Json:
        if self._row.held:
            detail = phrase(
                "The server behind %(tool)s has changed it. It is held until an admin accepts the change.",
                tool=self.name,
            )
            raise Conflict("tool_held", detail)
        complete, document = self._schema.validate(arguments), self._schema.document
        check_long_integers(complete, document, document)
        return complete

    def objections(self, run: Run) -> Iterator[str]:
        if self._row.held:
            yield HELD
        approved = run.plan.steps[0].request
        assert isinstance(approved, Mcp)
        if replace(approved, path=self._path) != self._steps[0].request:
            yield CHANGED
        if approved.path != self._path:
            yield PATH_CHANGED % {"path": self._path}

    def meaning_of(self, fingerprint: str) -> str:
        return self._meanings.get(fingerprint, fingerprint)

    @cached_property
    def _meanings(self) -> dict[str, str]:
        accepted = json.loads(self._row.accepted)
        return {accepted["fingerprint"]: mcp_definitions.meaning_of(accepted)}

    @cached_property
    def _steps(self) -> tuple[Step, ...]:
        row, server = self._row, self._row.server
        assert server
        call = Mcp(server.path, tool=row.remote_name, fingerprint=json.loads(row.accepted)["fingerprint"])
        return (Step("call", server.pk, call, refused_when=ANY_TOOL_ERROR if row.errors_have_no_effect else ""),)


class FunctionTool(DeclaredTool):
    """A function in an agent's process, as that stated it."""

    def __init__(self, row: Declaration) -> None:
        super().__init__(row)
        self._accepted: Json = json.loads(row.accepted)
        self.description = row.description or self._accepted["description"]

    def validate(self, arguments: Json) -> Json:
        if self._row.held:
            detail = phrase(
                "The function behind %(tool)s has changed. It is held until an admin accepts the change.",
                tool=self.name,
            )
            raise Conflict("tool_held", detail)
        return super().validate(arguments)

    def objections(self, run: Run) -> Iterator[str]:
        if self._row.held:
            yield FUNCTION_HELD
        if run.plan.steps[0].request != self._steps[0].request:
            yield CHANGED

    @cached_property
    def _steps(self) -> tuple[Step, ...]:
        accepted, destination = self._accepted, Destination.of_function(self.name)
        call = Function(function=self.name, fingerprint=accepted["fingerprint"])
        undo = Step(f"undo-{CALL}", destination, call) if accepted["undo"] else None
        return (Step(CALL, destination, call, Recovery.LOOKUP if accepted["lookup"] else Recovery.HUMAN, undo=undo),)


def _short(text: str) -> str:
    line = sensitive_patterns.masked(" ".join(text.split()))
    return line if len(line) <= LONGEST_TITLE else f"{line[: LONGEST_TITLE - 1]}…"
