"""The audit log in the browser, and the ways to take it away. An export is recorded before any of it is sent."""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from uuid import UUID

import msgspec
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from audit import exports, masking
from audit.bundles.export import NothingToExport, of_operation, of_period
from audit.models import Entry
from audit.tree import Tampered
from opsconsole.people.admin_permissions import require, user_of
from opsconsole.store import clock
from opsconsole.tools import Invalid, Refusal

from .. import csv_export, masked_view
from ..audit import search, timeline
from ..audit.action_labels import OUTCOMES
from ..audit.report import part_of
from ..pages import as_id, show

COLUMNS = (
    *("time", "event", "by", "action", "outcome", "actor", "agent", "operation", "position", "contract"),
    *("details", "entry", "transaction"),
)


def _for_readers[R](view: Callable[[HttpRequest, search.Filters], R]) -> Callable[[HttpRequest], R | HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest) -> R | HttpResponse:
        require(user_of(request).reads_everything)
        filters = search.Filters(request.GET)
        try:
            return view(request, filters)
        except Refusal as refusal:
            return _list(request, filters, refusal)

    return guarded


def _list(request: HttpRequest, filters: search.Filters, refusal: Refusal | None = None) -> HttpResponse:
    found = search.newest(filters, as_id(request.GET.get("before", "")))
    operations = search.operations_of(found.entries).only("title", "digest").in_bulk()
    context = {
        "rows": [(event, operations.get(event.entry.operation)) for event in timeline.events_of(found.entries)],
        "actions": timeline.choices(),
        "outcomes": sorted(OUTCOMES),
    }
    return show(request, "audit", _("Audit log"), refusal, filters=filters, found=found, **context)


page = _for_readers(_list)


@require_POST
def reveal(request: HttpRequest, id: UUID) -> HttpResponseBase:
    """Show the unmasked details in this response, so that each look takes a POST and is audited."""
    require(user_of(request).reads_everything)
    entry = get_object_or_404(Entry, pk=id)
    masked_view.record_reveal_of_entry(user_of(request), entry)
    event = timeline.event_of(entry, reveal=True)
    return show(request, "entry", _("Audit log"), event=event)


@require_POST
@_for_readers
def table(request: HttpRequest, filters: search.Filters) -> HttpResponseBase:
    if not filters.is_valid():
        raise Invalid("bad_filters", _("Correct the filters first."))
    # What was searched for may be a name, which no erasure would find here.
    scope = filters.chosen | {name: True for name in ("q", "actor") if name in filters.chosen}
    export = exports.record(user_of(request).actor, "csv", scope)
    batches = search.batches(filters.entries().filter(pk__lte=export.id))
    return _download(csv_export.stream(COLUMNS, map(_rows, batches)), "csv", "text/csv; charset=utf-8")


def _rows(entries: list[Entry]) -> Iterator[Sequence[object]]:
    contracts, zone = dict(search.operations_of(entries).values_list("id", "subject")), timezone.get_current_timezone()
    for event in timeline.events_of(entries):
        entry = event.entry
        details = entry.details and msgspec.json.encode(masking.shown(entry), enc_hook=str).decode()
        yield (
            *(entry.at.astimezone(zone).isoformat(), event.sign.label, event.facts.get("by"), entry.action),
            *(entry.outcome, entry.actor, entry.agent, entry.operation, entry.position),
            *(entry.operation and contracts.get(entry.operation), details, entry.id, entry.transaction),
        )


@require_safe
@_for_readers
def report(request: HttpRequest, filters: search.Filters) -> HttpResponseBase:
    _check_scope(filters)
    part = part_of(filters.entries(), as_id(request.GET.get("after", "")))
    export = exports.record(user_of(request).actor, "report", filters.chosen | {"count": len(part.entries)})
    return show(request, "report", _("Audit report"), report=part, scope=filters.chosen, export=export)


@require_POST
@_for_readers
def bundle(request: HttpRequest, filters: search.Filters) -> HttpResponseBase:
    _check_scope(filters)
    make = of_operation if "operation" in filters.chosen else of_period
    try:
        return _download(make(user_of(request).actor, **filters.chosen), "jsonl", "application/jsonl")
    except NothingToExport:
        raise Invalid("no_entries", _("Nothing matches.")) from None
    except Tampered as problem:
        raise Invalid("tampered", _("The log does not verify: %(problem)s") % {"problem": problem}) from None


def _check_scope(filters: search.Filters) -> None:
    if not filters.is_a_scope:
        raise Invalid("no_scope", _("A report or a bundle covers one operation or a period. Clear the other filters."))


def _download(chunks: Iterator[bytes], extension: str, content_type: str) -> StreamingHttpResponse:
    name = f"audit-{timezone.localtime(clock.now()):%Y-%m-%d-%H%M%S}.{extension}"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(chunks, content_type=content_type, headers=headers)
