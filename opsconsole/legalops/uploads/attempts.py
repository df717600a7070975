"""One attempt at an import. The contracts, the report and the upload's end commit together."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import batched

from django.db import DatabaseError, connection, transaction
from django.utils.translation import gettext as _

from opsconsole.people.models import User
from opsconsole.store import clock
from opsconsole.tools import Forbidden, Refusal

from ..models import Contract, ReportPart, Upload
from ..register import importer
from ..register.dates import Order
from ..register.rows import Progress, Reading, one_line, read_contracts
from ..register.table import Table
from ..text import quoted
from . import lifecycle
from .preview import table_of

BEAT = 1  # seconds


def run(upload: Upload) -> None:
    ended = threading.Event()
    heart = threading.Thread(target=_beat, args=[upload, ended], name="heartbeat")
    heart.start()
    try:
        with lifecycle.in_its_language(upload):
            _import(upload)
    except Refusal as refusal:
        lifecycle.fail(upload, refusal.detail)
    finally:
        ended.set()
        heart.join()


def _beat(upload: Upload, ended: threading.Event) -> None:
    """Record a heartbeat, from a thread whose connection is outside the import's transaction."""
    while not ended.wait(BEAT):
        with suppress(DatabaseError):  # the import meets the same trouble, or the next beat gets through
            lifecycle.held(upload).update(touched_at=clock.now(), percent=upload.percent)
    connection.close()


def _progress(upload: Upload, first: int, last: int) -> Progress:
    def note(done: int, total: int) -> None:
        upload.percent = first + (last - first) * done // total

    return note


def _import(upload: Upload) -> None:
    user, choices = upload.user, upload.choices
    table = table_of(upload, choices)
    order = Order(choices["order"]) if choices["order"] else None
    readings = read_contracts(table, order, _progress(upload, 5, 30))
    with transaction.atomic():
        importer.take_turn()
        _require_own(user, readings, _("Line %(line)s: %(number)s is a contract outside the groups that you manage."))
        report = importer.import_contracts(
            user.actor, readings, lifecycle.source(upload), group=choices["group"], progress=_progress(upload, 30, 95)
        )
        _require_own(user, readings, _("Line %(line)s: %(number)s would not be in a group that you manage."))
        for rows in batched(_report(table, readings, report), importer.BATCH, strict=False):
            ReportPart.objects.create(upload=upload, rows=rows)
        if not lifecycle.finish(upload, report.counts):
            transaction.set_rollback(True)


def _require_own(user: User, readings: Mapping[str, Reading], complaint: str) -> None:
    """Refuse contracts of other groups. Checked before and after, so a manager can neither take nor give one."""
    if not lifecycle.may_import(user):
        raise Forbidden("may_not_import", _("You may no longer import contracts."))
    if user.is_admin:
        return
    own = set(lifecycle.groups_of(user).values_list("pk", flat=True))
    for numbers in batched(readings, importer.BATCH, strict=False):
        stored = Contract.objects.filter(number__in=numbers).values_list("number", "group")
        if foreign := [(readings[number].line, number) for number, group in stored if group not in own]:
            line, number = min(foreign)
            raise Forbidden("other_group", complaint % {"line": line, "number": quoted(number)})


def _report(
    table: Table, readings: Mapping[str, Reading], report: importer.ImportReport
) -> Iterator[tuple[int, str, str, str]]:
    for line, cells in table:
        number = one_line(cells["number"])
        outcome = report.outcomes.get(number, "unchanged") if readings[number].line == line else "repeated"
        yield line, number, outcome, report.needs_review.get(number, "")
