"""What a tool is. A pack subclasses `Tool`; the console does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache, cached_property
from uuid import UUID

import pydantic
from msgspec import Struct
from pydantic_core import ErrorDetails

from opsconsole.phrases import phrase
from opsconsole.type_aliases import Json

from .aliases import Aliases
from .argument_errors import NOT_VALID, Complaint, from_pydantic
from .errors import MOST_COMPLAINTS, InvalidArguments
from .plan import Mail, Mcp, Plan, Risk, Step
from .sensitivity import CONFIDENTIAL, KEYWORD, PERSONAL, SECRET, Marks
from .validation_cost import ValidationCost

# Marks for a coded tool's arguments: `password: Annotated[str, Secret]`.
Personal = pydantic.Field(json_schema_extra={KEYWORD: PERSONAL})
Confidential = pydantic.Field(json_schema_extra={KEYWORD: CONFIDENTIAL})
Secret = pydantic.Field(json_schema_extra={KEYWORD: SECRET})


class Call(Struct, frozen=True):
    """A proposal whose arguments fit the schema. Each secret has been replaced by a stand-in."""

    arguments: Json
    requester: str  # a username
    groups: frozenset[str]  # whose data both the agent and the requester may touch
    proposed_on: date  # stays the same when the plan is made again at approval
    today: date


class Run(Struct, frozen=True):
    """An operation that has passed the gate."""

    operation: UUID
    plan: Plan
    requester: str
    result: Json  # what `Tool.apply` returned
    secrets: Json = {}  # by stand-in


class Tool(ABC):
    name: str
    description: str
    version = "1"
    Arguments: type[pydantic.BaseModel]
    spellings: Mapping[str, Mapping[str, str]] = {}  # other names of the tool, and its arguments under each
    repeatable = False  # whether the same arguments twice are two intentions
    lookalike_key: tuple[str, ...] = ()  # arguments; a call that is alike in all of them to another goes to a person
    transactional = True  # whether `plan` needs a transaction to lock rows in
    interleaves = False  # whether calls in a batch may plan and apply side by side: none reads what another writes
    long_integers = False  # whether `validate` decides where an integer of 2^53 or more may stand
    additive = False  # whether it only adds, and never changes or removes what is there
    reversible = False  # whether `undo` reverses `apply`
    declared_risk, declared_approvals = Risk.LOW, 1  # for a declared tool: what an admin has set for every call of it
    only_reads = False  # for a tool of an MCP server: its calls pass straight through, and make no operation
    switched_off = False  # it takes no new call, and its operations wait

    @property
    def listed_name(self) -> str:
        """The name that agents are shown. If it is not `name`, it is one of the `spellings`."""
        return self.name

    def offered(self) -> bool:
        """False while something that it needs is not configured. Asked on every call: use `cache.remembered`."""
        return True

    def example(self, groups: frozenset[str]) -> Json | None:
        """Arguments that would be accepted for these groups. A `Refusal` says what to add first, and may `link` it."""
        return None

    def translation(self, plan: Plan, step: Step) -> Mail | None:
        """A step's mail in the active language, for an approver who reads another than it is sent in."""
        return None

    def result_page(self, result: Json) -> str:
        """The path to which its mail to staff links in place of the operation's page. It is no part of the plan."""
        return ""

    def schema(self) -> Json:
        return self.Arguments.model_json_schema()

    @cached_property
    def marks(self) -> Marks:
        """The sensitivity marks, by alias (as arguments arrive) and by field name (as they are kept)."""
        return Marks(self.schema(), self.Arguments.model_json_schema(by_alias=False))

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.schema())

    def validate(self, arguments: Json) -> Json:
        return validated(self.Arguments, arguments, self.marks).model_dump(mode="json")

    @abstractmethod
    def plan(self, call: Call) -> Plan:
        """Check the call and say what it would do, or raise a `Refusal`. Lock what it relies on; write nothing."""

    def key_arguments(self, plan: Plan) -> tuple[str, ...]:
        """The arguments that the plan's business key consists of, in its order. Empty if it is anything else."""
        matches = [[name for name, value in plan.arguments.items() if value == part] for part in plan.business_key]
        return tuple(names[0] for names in matches) if all(len(names) == 1 for names in matches) else ()

    def is_same(self, plan: Plan, earlier: Plan) -> bool:
        """Whether two plans with one business key are surely about one thing. If not, a person decides."""
        return True

    def apply(self, run: Run) -> Json:
        """Make the change that `Plan.effect` describes, inside the operation's transaction, and return its result."""
        raise NotImplementedError

    def undo(self, run: Run) -> None:
        """Reverse `apply` without deleting anything. Called once every step has been undone."""
        raise NotImplementedError

    def objections(self, run: Run) -> Iterable[str]:
        """Each reason not to send the next step after all. A person overrules them one by one."""
        return ()

    def meaning_of(self, fingerprint: str) -> str:
        """What to compare an MCP server's definition with, for a step that has this fingerprint."""
        return fingerprint

    def path_now(self, request: Mcp) -> str:
        """Where its server is now. If that is not what was approved, `objections` has to say so."""
        return request.path

    def group_now(self, plan: Plan) -> str:
        """The group that owns the subject now, if that can change. Its managers approve an undo."""
        return plan.group

    def step_ended(self, run: Run, step: Step, applied: bool) -> None:  # noqa: B027
        """Called in the transaction that records a step's success, or that it has failed for good."""


def validated[M: pydantic.BaseModel](model: type[M], arguments: Json, marks: Marks) -> M:
    if any(cost.too_high_for_pydantic(arguments) for cost in _costs(model)):
        raise InvalidArguments(Complaint("", phrase("They are too large or too deep to check. Send less in one call")))
    try:
        return model.model_validate(arguments)
    except pydantic.ValidationError as error:
        marked = {path[0] for path in marks.found(arguments)}
        raise InvalidArguments(*(_complaint(each, marked) for each in error.errors()[:MOST_COMPLAINTS])) from None


@cache
def _costs(model: type[pydantic.BaseModel]) -> list[ValidationCost]:
    """The validation cost of the schema, both by alias and by field name."""
    return [ValidationCost(model.model_json_schema(by_alias=by_alias)) for by_alias in (True, False)]


def _complaint(error: ErrorDetails, marked: set[str | int]) -> Complaint:
    """Word a validation error. For a marked argument, drop the validator's message, which may quote it."""
    place = error["loc"]
    may_quote = "url" not in error or not error.get("ctx", {}).keys().isdisjoint({"error", "tag"})
    hidden = may_quote and (place[0] in marked if place else bool(marked))
    complaint = from_pydantic(error)
    return Complaint(complaint.argument, "The value is not valid", NOT_VALID) if hidden else complaint
