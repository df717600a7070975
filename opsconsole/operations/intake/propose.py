"""An agent proposes. The same intention, however it is repeated, leads to the same operation."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import IntegrityError
from msgspec import Struct, to_builtins

from approvals import votes
from approvals.models import Approval
from audit import entries
from audit.entries import Actor
from opsconsole.people.directory import user_by_id
from opsconsole.people.languages import calendar_day
from opsconsole.people.models import User
from opsconsole.store import rows
from opsconsole.store.batcher import Batcher
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Invalid, Plan, Refusal, Risk, Tool

from .. import idempotency, lifecycle, plans, references, tool_registry, transitions, undo_tool
from ..agents import Caller
from ..duplicates import key_recipes
from ..duplicates.repeats import Found, Search
from ..gate import approval_requests, approver_coverage
from ..idempotency import Kind, Slot
from ..journal import lost_calls
from ..models import Operation, Rule
from ..policy import caps, rules, samples, standing_approvals
from ..privacy import masking
from ..progress import Tag
from ..proposals import Proposal
from ..states import Reason
from . import rate_limit

RACES = 100  # retries; each lost race means that another proposal won


class Proposed(Struct, frozen=True):
    operation: Operation
    replayed: bool
    tag: Tag | None  # the key and the reference of this proposal


class Request(Struct, frozen=True):
    """A proposal in its tool's own spelling, with who makes it."""

    proposal: Proposal
    caller: Caller | None
    actor: Actor
    fingerprint: str
    slot: Slot  # its idempotency key

    @property
    def agent_id(self) -> int | None:
        return self.caller.id if self.caller else None

    @property
    def by_assistant(self) -> bool:
        return bool(self.caller and self.caller.person)

    @property
    def known_by(self) -> dict[str, str]:
        """Its key and its reference, as details of an audit entry."""
        return {"key": self.proposal.key} | ({"reference": self.proposal.reference} if self.proposal.reference else {})


def propose(asker: Caller | User, proposal: Proposal) -> Proposed:
    """The one way in for a proposal. Returns once it is committed. A refusal is audited, then raised."""
    for _ in range(RACES):
        try:
            return key_recipes.once_ready(lambda: batcher.run((asker, proposal)))  # which calls `_propose`
        except IntegrityError as error:
            if "key_taken_once" not in str(error) and key_recipes.OUTDATED not in str(error):
                raise
        except Refusal as refusal:
            record_refusal(asker, refusal, tool=proposal.tool, **masking.about_refusal(proposal, refusal))
            raise
    raise Conflict("busy", "Too many equal proposals arrived at once. Send this one again with the same key.")


@contextmanager
def within_rate(caller: Caller, **details: object) -> Iterator[None]:
    """Counts a proposal against the agent's rate, and audits a refusal by the rate or from inside the block."""
    try:
        rate_limit.count_proposal(caller)
        yield
    except Refusal as refusal:
        if not isinstance(refusal, rate_limit.OverRate) or rate_limit.first_refusal_of_the_minute(caller):
            record_refusal(caller, refusal, **details)
        raise


def record_refusal(asker: Caller | User, refusal: Refusal, **details: object) -> None:
    with Change(begin=False) as change:
        details = {"code": refusal.code, "detail": refusal.detail} | details
        agent = asker.id if isinstance(asker, Caller) else None
        if isinstance(asker, Caller) and asker.person:
            details["requester"] = asker.person.username
        entries.record(change, asker.actor, "proposal.refused", "refused", details, agent=agent)


def _propose(change: Change, asked: tuple[Caller | User, Proposal]) -> Proposed:
    asker, proposal = asked
    name, arguments = tool_registry.respelled(proposal.tool, proposal.arguments)
    # The key comes before validation: an honest retry gets its answer even if the call is no longer valid.
    request = _look_up(change, asker, proposal, idempotency.fingerprint(name, arguments))
    if idempotency.live(request.slot.holder, change.now):
        return _replay(change, request)

    tool = _tool_for(name, proposal)
    requester = asker.requester(proposal.on_behalf_of) if isinstance(asker, Caller) else asker
    try:
        plan = plans.make_plan(change, tool, arguments, request.caller, requester, calendar_day(change.now))
    except Refusal:  # perhaps for what an earlier try did, while this one waited for the tool's lock
        request = _look_up(change, asker, proposal, request.fingerprint)
        if not idempotency.live(request.slot.holder, change.now):
            raise
        return _replay(change, request)

    # A plan may have more in its arguments than validation gave it, such as a date that depends on the day.
    validated = plan.arguments if plan.arguments == arguments else tool.validate(arguments)
    others = [] if validated == plan.arguments else [idempotency.fingerprint(name, validated)]
    search = Search(tool, plan, requester.pk, [request.fingerprint, *others])
    derived = _derived_keys(request, requester, search)
    slots = idempotency.look_up_for(change, search.wanted | dict.fromkeys(derived, Kind.DERIVED))
    found = search.found(slots, change.now)
    if earlier := _repeated(change, found, [slots[digest] for digest in derived]):
        return _join(change, request, requester, earlier)

    operation = _create(change, request, requester, plan, slots.get(search.business, request.slot))
    if others:  # the operation keeps no other trace of them
        operation.progress.versions = search.rejections
    for slot in search.to_take(slots):
        idempotency.take_for(change, slot, operation)
    for digest, each in derived.items():
        idempotency.take(change, slots[digest], operation, each, idempotency.proposer_of(operation))
    _ask_or_admit(change, request, operation, plan, found, [request.slot.digest, *slots, *search.former_keys()])
    return Proposed(operation, replayed=False, tag=next(iter(operation.progress.tags), None))


batcher = Batcher(_propose)


def _look_up(change: Change, asker: Caller | User, proposal: Proposal, fingerprint: str) -> Request:
    caller = asker if isinstance(asker, Caller) else None
    if caller and caller.person:
        caller.requester(proposal.on_behalf_of)  # an assistant names nobody, not even in a retry
    owner = caller.owner if caller else asker.actor
    if proposal.key:
        kind, digest = Kind.REQUEST, idempotency.request_key(owner, proposal.key)
    else:
        kind, digest = Kind.DERIVED, idempotency.derived_key(owner, fingerprint, proposal.on_behalf_of)
    slot = idempotency.look_up_for(change, {digest: kind})[digest]
    return Request(masking.without_secrets(proposal), caller, asker.actor, fingerprint, slot)


def _tool_for(name: str, proposal: Proposal) -> Tool:
    tool = tool_registry.usable(name)
    if tool.only_reads:
        raise Invalid("only_reads", f"{tool.listed_name} is a read, and makes no operation.")
    if tool.repeatable and not proposal.key:
        detail = f"Equal calls of {name} can both be meant. Give each its own idempotency_key, and keep it for retries."
        raise Invalid("key_required", detail)
    return tool


def _repeated(change: Change, found: Found, derived: list[Slot]) -> Operation | None:
    """The earlier operation that answers this call. One with its business key and other arguments refuses it."""
    retried = (key.operation for slot in derived if (key := idempotency.live(slot.holder, change.now)))
    if earlier := next(retried, found.same):
        return earlier
    if rival := found.rival:
        detail = f"Operation {rival.id} already does this, with other arguments. Do not propose it again."
        raise Conflict("business_key_taken", detail, operation=str(rival.id))
    return found.rejected


def _ask_or_admit(
    change: Change, request: Request, operation: Operation, plan: Plan, found: Found, digests: list[str]
) -> None:
    """Send a new operation to its approvers, or start it. `digests` are its keys, which the journal may remember."""
    if restore := lost_calls.current_restore():
        operation.progress.forgotten_since, operation.progress.proposed_in_recovery = restore.backed_up_at, True
    is_new = change.assume(idempotency.unused, digests)
    remembered = set() if is_new else lost_calls.recognise(operation, change.now, digests)
    if found.suspected:
        approval_requests.ask_about_repeat(change, operation, request.actor, found.suspected)
    elif restore:
        approval_requests.ask(change, operation, request.actor, Reason.IN_RECOVERY)
    elif not remembered.isdisjoint(lost_calls.STOPS):
        approval_requests.ask(change, operation, request.actor, Reason.STOPPED_BEFORE)
    elif plan.risk is Risk.LOW:
        _admit_within_caps(change, request, operation, plan)
    elif not (standing := standing_approvals.covering(plan, request.agent_id, calendar_day(change.now))):
        approval_requests.ask(change, operation, request.actor, Reason.RISK)
    elif samples.take(change, operation, plan, standing[0].sample):
        approval_requests.ask(change, operation, request.actor, Reason.SAMPLED, standing[0].name)
    else:
        _admit_within_caps(change, request, operation, plan, standing[0])


def _admit_within_caps(
    change: Change, request: Request, operation: Operation, plan: Plan, standing: Rule | None = None
) -> None:
    if cap := caps.spend(change, plan, request.agent_id):
        why = Reason.CAP_IN_DOUBT if caps.in_doubt(calendar_day(change.now)) else Reason.OVER_CAP
        approval_requests.ask(change, operation, request.actor, why, cap)
        return
    if standing:
        operation.allowed_by = standing.name
        terms = to_builtins(rules.ruling_of(standing)) | {"sample": standing.sample, "digest": operation.digest}
        transitions.record(change, operation, request.actor, "approval.standing", "approved", **terms)
    lifecycle.admit(change, operation, request.actor, approvers=[])


def _derived_keys(request: Request, requester: User, search: Search) -> dict[str, str]:
    """For a call without a key: the key of each other way to write it, with that way's fingerprint."""
    if request.slot.kind != Kind.DERIVED:
        return {}
    named = None if request.caller and request.caller.user.pk == requester.pk else request.proposal.on_behalf_of
    owner = request.caller.owner if request.caller else request.actor
    derived = {idempotency.derived_key(owner, each, named): each for each in search.fingerprints}
    return {digest: each for digest, each in derived.items() if digest != request.slot.digest}


def _replay(change: Change, request: Request) -> Proposed:
    key, named = request.slot.holder, request.proposal.on_behalf_of
    assert key
    for_another = named and user_by_id(key.user_id).username not in (named, f"erased:{key.user_id}")
    if key.fingerprint != request.fingerprint or for_another:
        detail = f"This key belongs to operation {key.operation_id}, which has other content. Use a new key."
        raise Invalid("key_reused", detail, operation=str(key.operation_id))
    operation = change.lock(Operation, key.operation_id)
    tag = references.remember(operation, request.caller, request.proposal)
    joiner = {} if key.user_id == operation.requester_id else {"requester": user_by_id(key.user_id).username}
    transitions.record(change, operation, request.actor, "proposal.replayed", **request.known_by, **joiner)
    return Proposed(operation, replayed=True, tag=tag)


def _join(change: Change, request: Request, requester: User, earlier: Operation) -> Proposed:
    """Answer with an existing operation, and let this agent and requester read it."""
    operation = change.lock(Operation, earlier.id)
    tag = references.remember(operation, request.caller, request.proposal)
    asker = idempotency.Asker(request.agent_id, requester.pk, request.by_assistant)
    idempotency.take(change, request.slot, operation, request.fingerprint, asker)
    operation.interested = sorted({*operation.interested, *_interested(request, requester)})
    if operation.risk == Risk.HIGH and operation.approval_id:
        approval = change.lock(Approval, operation.approval_id)
        if approval.state == Approval.State.OPEN:
            votes.exclude(change, approval, set(operation.interested))
            approver_coverage.review(change, approval)
    details = {**request.known_by, "requester": requester.username, "context": request.proposal.context}
    transitions.record(change, operation, request.actor, "proposal.duplicate", **details)
    return Proposed(operation, replayed=True, tag=tag)


def _create(change: Change, request: Request, requester: User, plan: Plan, origin: Slot) -> Operation:
    """`origin` is the key that its steps' keys are derived from."""
    proposal = request.proposal
    operation = rows.new(
        Operation,
        tool=plan.tool,
        agent_id=request.agent_id,
        requester_id=requester.pk,
        by_assistant=request.by_assistant,
        interested=sorted(_interested(request, requester)),
        rationale=proposal.rationale,
        context=proposal.context,
        traceparent=proposal.traceparent,
        fingerprint=request.fingerprint,
        seed=idempotency.seed(origin),
        recipes=len(key_recipes.known(plan.tool)),
        undoes_id=undo_tool.target(plan),
        created_at=change.now,
        advanced_at=change.now,
    )
    plans.show(operation, plan)
    references.remember(operation, request.caller, proposal)
    if original := operation.undoes_id:
        masking.keep_masking(operation, rows.by_id(Operation, [original])[original])
    change.add(operation)
    idempotency.take_for(change, request.slot, operation)
    transitions.record(
        change,
        operation,
        request.actor,
        "proposal.accepted",
        "accepted",
        **request.known_by,
        requester=requester.username,
        tool=plan.tool,
        tool_version=plan.version,
        arguments=plan.arguments,
        rationale=proposal.rationale,
        context=proposal.context,
        risk=plan.risk,
        digest=operation.digest,
    )
    return operation


def _interested(request: Request, requester: User) -> set[int]:
    return {requester.pk, request.caller.sponsor.pk} if request.caller else {requester.pk}
