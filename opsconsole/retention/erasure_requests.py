"""An erasure that somebody asks for: previewed, then carried out exactly as previewed."""

import re
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from audit.entries import Actor
from audit.erase import erasable
from opsconsole.operations.models import Operation
from opsconsole.operations.proposals import checked_reason
from opsconsole.operations.states import UNDER_WAY
from opsconsole.people.models import User
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Invalid
from opsconsole.type_aliases import Label
from outbox.models import Attempt, Message

from . import erasure_scope, legal_holds, name_search, stored_text
from .erase import erase, unfinished
from .erasure_scope import Scope
from .models import Erasure, Hold, Target

MOST_SHOWN = 50


@dataclass(frozen=True, slots=True)
class ErasurePreview:
    scope: Scope
    pattern: str  # of the person's name
    counts: list[tuple[Label, int]]
    operations: list[Operation]  # the first few
    obstacles: list[str]
    remaining: list[tuple[Label, int]]  # where the name stays until somebody edits it

    @property
    def code(self) -> str:
        return erasure_scope.code_of(self.scope, [count for _title, count in self.counts])


def preview(kind: str, target: str) -> ErasurePreview:
    target, user, pattern = name_search.checked(kind, target), None, ""
    if kind == Target.OPERATION:
        scope = erasure_scope.of_operation(UUID(target))
    elif kind == Target.USER:
        user = User.objects.get(username=target)
        scope = erasure_scope.of_user(
            user, pattern := name_search.pattern_of_user(user, *name_search.former_addresses(user))
        )
    elif kind == Target.TEXT:
        scope = erasure_scope.of_text(pattern := name_search.pattern_of_text(target))
    else:
        raise Invalid("unknown_kind", _("Choose an operation or a person."))
    shown = list(Operation.objects.filter(pk__in=scope.operations[:MOST_SHOWN]).order_by("pk"))
    remaining = name_search.still_configured(pattern, but=user) if pattern else []
    return ErasurePreview(scope, pattern, _counts(scope), shown, _obstacles(scope, user), remaining)


def confirm(actor: Actor, kind: str, target: str, code: str, reason: str) -> Erasure:
    reason = checked_reason(reason)
    with Change() as change:
        legal_holds.take_turn()
        found = preview(kind, target)
        narrowed = change.lock_all(Operation, found.scope.mentions).values()
        if any(each.state in UNDER_WAY for each in narrowed):  # approved just now, and its mail may be leaving
            found = preview(kind, target)
        if found.obstacles:
            raise Conflict("blocked", " ".join(found.obstacles))
        if code != found.code:
            raise Conflict("changed", _("This is not what was previewed. Nothing was erased: read the preview again."))
        if not found.scope:
            raise Conflict("nothing", _("There is nothing to erase."))
        if found.pattern and re.search(found.pattern, reason, re.IGNORECASE):
            raise Invalid("reason_names", _("The reason is kept, so leave the name out. Give a case number instead."))
        return erase(change, actor, found.scope, "erasure.done", kind=kind, note=reason)


def _counts(scope: Scope) -> list[tuple[Label, int]]:
    beyond = {Attempt: scope.attempts, Message: scope.messages}
    entries = erasable().filter(Q(pk__in=scope.entries) | Q(operation__in=scope.operations))
    counts: list[tuple[Label, int]] = [
        (_("User accounts"), int(scope.user is not None)),
        (_("Operations"), len(scope.operations)),
        (_("Mentions as a recipient, in operations that stay"), len(scope.mentions)),
        (_("Details of audit entries"), entries.count()),
    ]
    for copy in stored_text.copies:
        others = copy.model._default_manager.filter(pk__in=beyond.get(copy.model, []))
        counts.append((copy.title, (copy.of(scope.operations) | others).count()))
    counts += [(each.title, each.among(scope.loose).count()) for each in stored_text.loose]
    return [(title, count) for title, count in counts if count]


def _obstacles(scope: Scope, user: User | None) -> list[str]:
    entries, attempts = erasable().filter(pk__in=scope.entries), Attempt.objects.filter(pk__in=scope.attempts)
    messages = Message.objects.filter(pk__in=scope.messages)
    owners = {*entries.values_list("operation", flat=True), *attempts.values_list("subject", flat=True)}
    owners |= {*messages.values_list("subject", flat=True), *scope.operations}
    touched = Operation.objects.filter(pk__in=[id for id in owners if id])
    narrowed = Operation.objects.filter(pk__in=scope.mentions)
    busy = touched.filter(unfinished()).exclude(pk__in=scope.mentions) | narrowed.filter(state__in=UNDER_WAY)
    found = [
        _("Operation %(id)s is still open. End it first.") % {"id": id}
        for id in busy.order_by("pk").values_list("pk", flat=True)[:MOST_SHOWN]
    ]
    for hold in Hold.objects.order_by("pk"):
        cover = legal_holds.cover(hold)
        held = (
            (touched | narrowed).filter(cover.operations),
            entries.filter(cover.entries),
            attempts.filter(cover.attempts),
            messages.filter(cover.messages),
            *(
                name_search.in_loose(each, cover.pattern, *each.held_by) & each.among(scope.loose)
                for each in stored_text.loose
            ),
        )
        if any(rows.exists() for rows in held):
            found.append(_("The legal hold on “%(target)s” covers some of this.") % {"target": hold.target})
    if messages.filter(lease_until__isnull=False, dead_at=None).exists():
        found.append(_("A message is being sent just now. Try again in a minute."))
    if user and user.is_active:
        found.append(_("This user is still active. Deactivate the account first."))
    return found
