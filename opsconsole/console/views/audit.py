"""The audit log in the browser, and the ways to take it away. An export is recorded before any of it is sent."""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from audit import exports, tree
from audit.bundles.export import MOST_FOUND, NothingToExport, TooMuchToExport, of_operation, of_period, of_search
from audit.entries import Actor
from audit.models import Entry
from audit.tree import Tampered
from opsconsole.operations.models import Agent
from opsconsole.people.admin_permissions import require, user_of
from opsconsole.store import clock
from opsconsole.tools import Invalid, Refusal

from .. import csv_export, masked_view
from ..audit import search, timeline
from ..audit.action_labels import OUTCOMES
from ..audit.report import part_of
from ..pages import as_id, show

COLUMNS = (
    *("time", "event", "by", "action", "outcome", "actor", "agent", "operation", "position", "subject"),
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
        "rows": [(event, operations.get(event.entry.operation)) for event in filters.events(found.entries)],
        "actions": timeline.choices(),
        "outcomes": sorted(OUTCOMES),
        "suggestions": search.suggestions(),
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
    _check(filters)
    export = exports.record(user_of(request).actor, "csv", filters.recorded)
    batches = search.batches(filters.entries().filter(pk__lte=export.id))
    rows = (_rows(filters, each) for each in batches)
    return _download(csv_export.stream(COLUMNS, rows), "csv", "text/csv; charset=utf-8")


def _rows(filters: search.Filters, entries: list[Entry]) -> Iterator[Sequence[object]]:
    subjects, zone = dict(search.operations_of(entries).values_list("id", "subject")), timezone.get_current_timezone()
    agents: dict[int | None, str] = dict(Agent.objects.values_list("pk", "name"))
    for event in filters.events(entries):
        entry = event.entry
        details = entry.details and event.details
        yield (
            *(entry.at.astimezone(zone).isoformat(), event.sign.label, event.facts.get("by"), entry.action),
            *(entry.outcome, entry.actor, agents.get(entry.agent), entry.operation, entry.position),
            *(entry.operation and subjects.get(entry.operation), details, entry.id, entry.transaction),
        )


@require_safe
@_for_readers
def report(request: HttpRequest, filters: search.Filters) -> HttpResponseBase:
    _check(filters)
    part = part_of(filters, as_id(request.GET.get("after", "")))
    export = exports.record(user_of(request).actor, "report", filters.recorded | {"count": len(part.entries)})
    return show(request, "report", _("Audit report"), report=part, filters=filters, scope=filters.chosen, export=export)


@require_POST
@_for_readers
def bundle(request: HttpRequest, filters: search.Filters) -> HttpResponseBase:
    _check(filters)
    try:
        return _download(_bundle_of(user_of(request).actor, filters), "jsonl", "application/jsonl")
    except NothingToExport:
        raise Invalid("no_entries", _("Nothing matches.")) from None
    except TooMuchToExport:
        detail = _("A bundle of a search holds up to %(most)d entries. Add a period, and make one for each part.")
        raise Invalid("too_many_entries", detail % {"most": MOST_FOUND}) from None
    except Tampered as problem:
        raise _tampered(problem) from None


def _bundle_of(actor: Actor, filters: search.Filters) -> Iterator[bytes]:
    """A bundle of an operation or of a period proves more than one of a search: that it has no gap."""
    if filters.chosen.keys() == {"operation"}:
        return of_operation(actor, **filters.chosen)
    if filters.chosen.keys() <= search.PERIOD:
        return of_period(actor, **filters.chosen)
    return of_search(actor, filters.entries(), filters.recorded)


@require_safe
@_for_readers
def verifier_key(request: HttpRequest, filters: search.Filters) -> HttpResponse:
    try:
        return show(request, "verifier_key", _("Verify a bundle"), keys=list(map(str, tree.verifiers())))
    except Tampered as problem:
        raise _tampered(problem) from None


def _tampered(problem: Tampered) -> Invalid:
    return Invalid("tampered", _("The log does not verify: %(problem)s") % {"problem": problem})


def _check(filters: search.Filters) -> None:
    if not filters.is_valid():
        raise Invalid("bad_filters", _("Correct the filters first."))


def _download(chunks: Iterator[bytes], extension: str, content_type: str) -> StreamingHttpResponse:
    name = f"audit-{timezone.localtime(clock.now()):%Y-%m-%d-%H%M%S}.{extension}"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(chunks, content_type=content_type, headers=headers)
