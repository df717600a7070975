"""Who is calling, and what they may do."""

import hashlib
import secrets
from dataclasses import dataclass
from functools import cached_property

from audit.entries import Actor, record
from opsconsole.people.directory import user_by_id, user_named
from opsconsole.people.models import User
from opsconsole.phrases import phrase
from opsconsole.store import cache, journal_hooks
from opsconsole.store.change import Change
from opsconsole.tools import Forbidden

from . import tool_registry
from .models import Agent, Token


@dataclass(frozen=True)
class Caller:
    """An agent. It may do only what both it and the user it acts for may."""

    id: int
    name: str
    is_active: bool
    sponsor: User
    acts_for: frozenset[int]
    tools: frozenset[str]
    groups: frozenset[str]
    rate_per_minute: int
    open_to: frozenset[str] = frozenset()  # the groups whose members' assistants may act as it
    person: User | None = None  # whose assistant is calling, if one is

    @cached_property
    def actor(self) -> Actor:
        return Actor("agent", self.id, self.name)

    @cached_property
    def user(self) -> User:
        """Whom it acts for when it names nobody."""
        return self.person or self.sponsor

    @cached_property
    def owner(self) -> str:
        """Whose its keys are, and whatever else a caller names itself. Colleagues share an agent, and not these."""
        return f"{self.actor}/{self.person.actor}" if self.person else str(self.actor)

    def is_open_to(self, user: User) -> bool:
        return not self.open_to.isdisjoint(user.member_of)

    def requester(self, on_behalf_of: str | None) -> User:
        if self.person and on_behalf_of:
            detail = "An assistant acts only for the person who connected it. Leave out on_behalf_of."
            raise Forbidden("requester_not_allowed", detail)
        user = user_named(on_behalf_of) if on_behalf_of else self.user
        if user is None or not self._may_name(user):
            # The refusal is recorded, and the name may be that of somebody who was erased.
            raise Forbidden("requester_not_allowed", "This agent may not act for the user named in on_behalf_of.")
        return user

    def scope(self, requester: User | None = None) -> frozenset[str]:
        """The groups whose data it may touch for this user, by default its own."""
        user = requester or self.user
        return self.groups & user.sees if user.is_active else frozenset()

    def authorise(self, tool: str, requester: User) -> None:
        if not (self.is_active and self.sponsor.is_active):
            raise Forbidden("agent_inactive", phrase("This agent, or its sponsor, is no longer active."))
        if tool not in self.tools:
            allowed = ", ".join(sorted(self.tools)) or "none"
            raise Forbidden(
                "tool_not_allowed",
                phrase("This agent may not use %(tool)s. Its tools: %(allowed)s.", tool=tool, allowed=allowed),
            )
        if (
            not (self._may_name(requester) or self.is_open_to(requester))
            or not requester.is_active
            or requester.only_reads
        ):
            raise Forbidden(
                "requester_not_allowed",
                phrase("This agent may not propose anything for %(user)s.", user=requester.username),
            )

    def _may_name(self, user: User) -> bool:
        return user.pk == self.user.pk or user.pk in self.acts_for


@cache.remembered
def caller(agent_id: int) -> Caller:
    agent = Agent.objects.get(pk=agent_id)
    return Caller(
        id=agent.pk,
        name=agent.name,
        is_active=agent.is_active,
        sponsor=user_by_id(agent.sponsor_id),
        acts_for=frozenset(agent.acts_for.values_list("pk", flat=True)),
        tools=frozenset(tool.name for name in agent.tools if (tool := tool_registry.find(name))),
        groups=frozenset(agent.groups.values_list("name", flat=True)),
        rate_per_minute=agent.rate_per_minute,
        open_to=frozenset(agent.open_to.values_list("name", flat=True)),
    )


def bearer_token(authorization: str) -> str:
    """The token in an Authorization header. Empty for any other scheme."""
    scheme, _space, token = authorization.partition(" ")
    return token if scheme.lower() == "bearer" else ""


def authenticate(token: str) -> Caller | None:
    cache.refresh()
    return holder_of(token)


def holder_of(token: str) -> Caller | None:
    """The agent that has this token, as of the last cache refresh."""
    agent_id = _live_tokens().get(_digest(token))
    return None if agent_id is None else caller(agent_id)


def issue_token(agent: Agent, actor: Actor) -> str:
    token = f"ops_{secrets.token_urlsafe(32)}"
    with Change() as change:
        row = agent.tokens.create(digest=_digest(token), hint=token[-4:], created_at=change.now)
        details = {"agent": agent.name, "token": row.pk, "before": None, "after": {"revoked": False}}
        record(change, actor, "token.issued", details=details, agent=agent.pk)
    return token


def revoke_token(token: Token, actor: Actor) -> None:
    with Change() as change:
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=change.now):
            edit = {"before": {"revoked": False}, "after": {"revoked": True}}
            details = {"agent": token.agent.name, "token": token.pk, **edit}
            record(change, actor, "token.revoked", details=details, agent=token.agent_id)
            journal_hooks.announce(change)


@cache.remembered
def _live_tokens() -> dict[str, int]:
    live = Token.objects.filter(revoked_at=None, agent__is_active=True, agent__sponsor__is_active=True)
    return dict(live.values_list("digest", "agent"))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
