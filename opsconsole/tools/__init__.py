"""What a tool is. A pack subclasses `Tool`; the console does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from datetime import date
from enum import StrEnum
from functools import cache, cached_property
from typing import Any
from uuid import UUID

import pydantic
from msgspec import Struct
from pydantic_core import ErrorDetails

from opsconsole.phrases import Phrase, Text, lines, phrase
from opsconsole.type_aliases import Json as Json
from opsconsole.type_aliases import JsonValue as JsonValue

from .argument_errors import NOT_VALID, Complaint, from_pydantic
from .sensitivity import CONFIDENTIAL, KEYWORD, PERSONAL, SECRET, Marks, Path
from .validation_cost import ValidationCost

MOST_COMPLAINTS = 20
MAIL = "mail"  # the destination that EMAIL_URL configures

# Marks for a coded tool's arguments: `password: Annotated[str, Secret]`.
Personal = pydantic.Field(json_schema_extra={KEYWORD: PERSONAL})
Confidential = pydantic.Field(json_schema_extra={KEYWORD: CONFIDENTIAL})
Secret = pydantic.Field(json_schema_extra={KEYWORD: SECRET})


class Refusal(Exception):
    """Why a request is turned down, in words that tell its sender what to correct. Nothing has happened."""

    status = 400

    def __init__(self, code: str, detail: Text, **extra: Any) -> None:
        super().__init__(str(detail))
        self.code, self.detail, self.extra = code, str(detail), extra
        self.words = detail  # a page translates a phrase, while agents and records get `detail` in English


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Invalid(Refusal):
    status = 422


class InvalidArguments(Invalid):
    """Names each wrong argument."""

    def __init__(self, *complaints: Complaint) -> None:
        self.complaints = [each._replace(argument=each.argument[:100]) for each in complaints[:MOST_COMPLAINTS]]
        errors = [{"argument": each.argument, "detail": str(each.detail)[:300]} for each in self.complaints]
        detail = "; ".join(": ".join(filter(None, each.values())) for each in errors)
        super().__init__("invalid_arguments", f"Correct the arguments. {detail}", errors=errors)
        self.words = lines(phrase("Some values cannot be accepted."), *(each.in_full for each in self.complaints))


class Risk(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Recovery(StrEnum):
    """How a step is settled when nobody knows whether its call took effect."""

    HUMAN = "human"
    RESEND = "resend"
    LOOKUP = "lookup"


class Http(Struct, frozen=True, tag="http", omit_defaults=True):
    """`path` and the strings in `body` may hold {key}, {arguments.NAME} and {result.STEP.NAME}."""

    path: str
    method: str = "POST"
    body: Any = "{arguments}"
    key_header: str = "Idempotency-Key"


class Mcp(Http, frozen=True, tag="mcp", omit_defaults=True, kw_only=True):
    """A call to a tool of another MCP server. `body` is its arguments."""

    tool: str
    fingerprint: str  # of the tool's definition; the call is not sent if the server now gives another


class Mail(Struct, frozen=True, tag="mail", omit_defaults=True):
    """Sent word for word. Mail to staff ends with the operation's result and a link to its page."""

    to: tuple[str, ...]
    subject: str
    text: str
    to_staff: bool = False


class Step(Struct, frozen=True, omit_defaults=True):
    """One call to a destination."""

    name: str
    destination: str
    request: Http | Mcp | Mail
    recovery: Recovery = Recovery.HUMAN
    lookup_path: str = ""
    dedupe_hours: float = 24
    critical: bool = True
    undo: "Step | None" = None
    url: str = ""  # the destination's address, which the console fills in so that approval covers it
    # JMESPath over a reply's {status, headers, body}. Each of the first three outranks the destination's.
    applied_when: str = ""
    refused_when: str = ""
    retry_when: str = ""
    found_when: str = ""  # for the look-up's reply


class Fact(Struct, frozen=True, omit_defaults=True):
    """A line of the decision page. `claimed` marks what the agent says and the console could not check."""

    label: str  # a message id
    value: str | Phrase
    claimed: bool = False
    private: bool = False  # masked whole; without it, only where it repeats a marked argument
    quoted: str = ""  # a passage of `value` to highlight


class Condition(Struct, frozen=True):
    argument: str  # a path, such as payee.country
    comparison: str
    values: tuple[str, ...]


class Ruling(Struct, frozen=True, omit_defaults=True):
    """A policy rule that applies to a plan, as the rule stood then."""

    rule: str
    then: str  # a risk, or "deny"
    conditions: tuple[Condition, ...] = ()
    approvals: int = 1
    group: str = ""
    unread: tuple[str, ...] = ()  # arguments that could not be compared
    stage: int = 1
    currency: str = ""  # of the limits in its conditions


class Quorum(Struct, frozen=True):
    """So many managers of one group have to approve. Lower stages go first, and equal stages together."""

    group: str
    approvals: int = 1
    stage: int = 1


class Plan(Struct, frozen=True, omit_defaults=True):
    """All that will happen, as the approver sees it. Its digest is approved, so it must not depend on the clock."""

    title: str
    arguments: Json  # validated, with defaults filled in
    risk: Risk
    group: str = ""  # its managers approve, and its staff can see the operation
    approvals: int = 1
    quorums: tuple[Quorum, ...] = ()  # who approves, unless `group`, `approvals` and `rulings` imply it
    touches: tuple[str, ...] = ()  # the groups whose data it uses: they must stay in scope until its steps are sent
    subject: str = ""  # what it is about, such as a contract's number
    last_day: date | None = None
    business_key: tuple[Any, ...] = ()
    facts: tuple[Fact, ...] = ()
    effect: str | Phrase = ""  # what `Tool.apply` will change, in a sentence
    notifies: tuple[str, ...] = ()  # usernames told in the console once it has
    steps: tuple[Step, ...] = ()
    tool: str = ""  # the console fills in these five
    version: str = ""
    rulings: tuple[Ruling, ...] = ()
    private: tuple[Path, ...] = ()  # where the personal and confidential arguments are
    sealed: dict[str, str] = {}  # the secrets, encrypted, by the stand-in that `arguments` has for each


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
    spellings: Mapping[str, Mapping[str, str]] = {}  # another name for the tool: its argument names, to ours
    repeatable = False  # whether the same arguments twice are two intentions
    lookalike_key: tuple[str, ...] = ()  # arguments; a call that is alike in all of them to another goes to a person
    transactional = True  # whether `plan` needs a transaction to lock rows in
    additive = False  # whether it only adds, and never changes or removes what is there
    reversible = False  # whether `undo` answers `apply`

    def offered(self) -> bool:
        """False while something that it needs is not configured. Asked on every call: use `cache.remembered`."""
        return True

    def schema(self) -> Json:
        return self.Arguments.model_json_schema()

    @cached_property
    def marks(self) -> Marks:
        """Arguments arrive under their aliases, and are kept under their fields' names."""
        return Marks(self.schema(), self.Arguments.model_json_schema(by_alias=False))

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
        """Answer `apply` without deleting anything, once every step has been undone."""
        raise NotImplementedError

    def objections(self, run: Run) -> Iterable[str]:
        """Each reason not to send the next step after all. A person overrules them one by one."""
        return ()

    def group_now(self, plan: Plan) -> str:
        """The group that answers for what was done, if its subject can move. Its managers approve an undo."""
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
    """A model may take its fields by alias or by name."""
    return [ValidationCost(model.model_json_schema(by_alias=by_alias)) for by_alias in (True, False)]


def _complaint(error: ErrorDetails, marked: set[str | int]) -> Complaint:
    """A validator's own message may quote a marked value, in part or reshaped, so it is dropped."""
    place = error["loc"]
    may_quote = "url" not in error or not error.get("ctx", {}).keys().isdisjoint({"error", "tag"})
    hidden = may_quote and (place[0] in marked if place else bool(marked))
    complaint = from_pydantic(error)
    return Complaint(complaint.argument, "The value is not valid", NOT_VALID) if hidden else complaint
