"""Finding the rows that name somebody, however the name was spelled or escaped on its way there."""

import json
import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import quote
from uuid import UUID

from django.apps import apps
from django.db.models import Exists, Model, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import IRegex
from django.utils.translation import gettext as _

from approvals.models import Delegation
from audit import masking
from audit.erase import erasable
from opsconsole.inbox import content
from opsconsole.inbox.handling import InboxTopic
from opsconsole.operations.models import Operation
from opsconsole.operations.proposals import check_json
from opsconsole.people.models import User
from opsconsole.text.folding import ALIKE
from opsconsole.text.search import LONGEST, MARK
from opsconsole.tools import Invalid, Json
from opsconsole.type_aliases import Label
from outbox.models import Message

from . import stored_text
from .models import Target

SHORTEST = 4
BREAK = r"\\+[nrt]"  # a line break or a tab inside JSON
SPACE = rf"(?:[\s\u00a0+]|{BREAK}|%20)+"
CONTENT = ("shown", "rationale", "context", "detail", "progress", "result")


def checked(kind: str, target: str) -> str:
    """The target in its usual form, if there is such a thing."""
    check_json(target)
    target = target.strip()
    if kind not in Target.values:
        raise Invalid("unknown_kind", _("Choose what it is about."))
    if not 0 < len(target) <= LONGEST:
        raise Invalid("bad_target", _("Say which one, in at most 200 characters."))
    if kind == Target.OPERATION:
        try:
            return str(Operation.objects.values_list("pk", flat=True).get(pk=UUID(target)))
        except (ValueError, Operation.DoesNotExist):
            raise Invalid("unknown_operation", _("There is no operation with this id.")) from None
    if kind == Target.USER and not User.objects.filter(username=target).exists():
        raise Invalid("unknown_user", _("There is no user with this username."))
    if kind == Target.TEXT and sum(map(str.isalnum, target)) < SHORTEST:
        raise Invalid("too_short", _("Give at least four letters or digits."))
    return target


def pattern_of_text(text: str) -> str:
    """A pattern for the text that ignores case, and works in both PostgreSQL and Python."""
    words = re.sub(MARK, "", unicodedata.normalize("NFC", text)).split()
    return SPACE.join("".join(map(_letter, word)) for word in words)


def pattern_of_user(user: User, *former: str) -> str:
    """A pattern for the user's whole names, so that erasing `clerk` leaves `clerk-2` alone."""
    delegations = Delegation.objects.filter(Q(manager=user) | Q(delegate=user)).values_list("name", flat=True)
    own = [name for name in delegations if user.username.lower() in name.lower()]
    names = "|".join(_spellings(name) for name in (user.username, user.email, *own, *former) if name)
    return rf"(?:^|[^\w.@+-]|{BREAK})(?:{names})(?![\w@+-]|\.\w)"


def former_addresses(user: User) -> set[str]:
    """The user's earlier addresses from the audit log, except those that somebody else has now."""
    changes = erasable().filter(action="user.changed", details__contains=json.dumps(user.username, ensure_ascii=False))
    facts = (masking.shown(each, reveal=True) for each in changes)
    had = {(each.get("before") or {}).get("email", "") for each in facts if each.get("name") == user.username}
    return had - {"", *User.objects.filter(email__in=had).values_list("email", flat=True)}


def _letter(letter: str) -> str:
    alike = next((letters for letters in ALIKE if letter in letters), {letter, letter.lower(), letter.upper()})
    return f"(?:{_spellings(*alike, unicodedata.normalize('NFD', letter)[0])}){MARK}?"


def _spellings(*texts: str) -> str:
    """The text as it is, in JSON, in JSON inside JSON, and in a URL."""
    in_json = [json.dumps(text)[1:-1] for text in texts]
    forms = {*texts, *in_json, *(json.dumps(text)[1:-1] for text in in_json), *(quote(text, "") for text in texts)}
    return "|".join(map(re.escape, sorted(forms)))


def having(pattern: str, *columns: str) -> Q:
    return Q(*(IRegex(Cast(column, TextField()), pattern) for column in columns), _connector=Q.OR)


def in_details(pattern: str, among: Q | None = None) -> Q:
    """The entries that match, also in masked details, which have to be decrypted."""
    search = re.compile(pattern, re.IGNORECASE).search
    masked = erasable().filter(among or Q(), details__contains=f'"{masking.COVERED}"').only("details").iterator()
    found = [each.pk for each in masked if search(json.dumps(masking.shown(each, reveal=True), ensure_ascii=False))]
    return having(pattern, "details") | Q(pk__in=found)


def in_copy(copy: stored_text.Copy, pattern: str) -> Q:
    """The condition for a table's matching rows, empty if it holds no free text."""
    return having(pattern, *(copy.blanks if copy.searched is None else copy.searched))


def in_messages(pattern: str) -> Q:
    """The outbox messages that match, including the inbox's encrypted ones."""
    search = re.compile(pattern, re.IGNORECASE).search
    found = [id for id, payload in received() if search(json.dumps(payload, ensure_ascii=False))]
    in_the_clear = having(pattern, "error") | (having(pattern, "payload") & ~Q(payload__has_key=content.ENCRYPTED))
    return in_the_clear | Q(pk__in=found)


def received(**conditions: object) -> Iterator[tuple[UUID, Json]]:
    """The inbox's messages, each with its payload opened."""
    stored = Message.objects.filter(topic=InboxTopic.name, **conditions).values_list("pk", "payload")
    return ((id, content.opened(payload)) for id, payload in stored.iterator(100))


def in_loose(table: stored_text.Loose, pattern: str, *more: str) -> QuerySet[Model]:
    rows = table.model._default_manager
    found = rows.filter(pk__in=rows.filter(having(pattern, *table.searched, *more)).values("pk"))
    return found.exclude(**table.blanks) if table.blanks else found


def in_content(pattern: str) -> Q:
    """The operations that match in what was proposed, decided, sent or answered."""
    return having(pattern, *CONTENT) | in_copies(pattern)


def in_copies(pattern: str, *, but: stored_text.Copy | None = None) -> Q:
    found = Q()
    for copy in stored_text.copies:
        if copy is not but and (named := in_copy(copy, pattern)):
            found |= with_row(copy, named)
    return found


def with_row(copy: stored_text.Copy, condition: Q) -> Q:
    return Q(Exists(copy.model._default_manager.filter(condition, **{copy.operation: OuterRef("pk")})))


def with_entry(condition: Q) -> Q:
    return Q(Exists(erasable().filter(condition, operation=OuterRef("pk"))))


def still_configured(pattern: str, *, but: User | None) -> list[tuple[Label, int]]:
    """The matching tables that erasure leaves alone, each with its number of rows."""
    tables = [
        (apps.get_model(label), names) for each in stored_text.columns for label, names in each.configured.items()
    ]
    found = [model._default_manager.filter(having(pattern, *names.split())) for model, names in tables]
    found.append(User.objects.filter(having(pattern, "username", "email")).exclude(pk=but.pk if but else 0))
    if not but:
        found.append(Delegation.objects.filter(having(pattern, "name")))
    found += [in_loose(each, pattern).filter(each.spared) for each in stored_text.loose]
    return [(rows.model._meta.verbose_name_plural, count) for rows in found if (count := rows.count())]
