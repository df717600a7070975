from collections.abc import Iterator
from itertools import chain, islice
from uuid import UUID

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _, gettext_lazy
from django.views.decorators.http import require_POST, require_safe

from opsconsole.console import csv_export
from opsconsole.console.pages import page_of, require_safe_or_POST, show
from opsconsole.people.admin_permissions import require, user_of
from opsconsole.people.models import User
from opsconsole.tools import Invalid, Refusal

from ..models import Upload
from ..register.table import MAX_BYTES, MAX_ROWS
from ..uploads import lifecycle
from ..uploads.preview import ImportPreview

SHOWN = 50  # rows of the report
OUTCOMES = {
    "created": gettext_lazy("Created"),
    "updated": gettext_lazy("Updated"),
    "unchanged": gettext_lazy("Unchanged"),
    "repeated": gettext_lazy("Repeats a number"),
}


@require_safe_or_POST
def page(request: HttpRequest) -> HttpResponse:
    user, refused = _importer(request), None
    too_large = _("The file is larger than %(size)s MB. Split it.") % {"size": MAX_BYTES // 1_000_000}
    if request.method == "POST":
        file = request.FILES.get("file")
        try:
            if not (file and file.size):
                raise Invalid("no_file", _("Choose a file that is not empty."))
            if file.size > MAX_BYTES:
                raise Invalid("too_large", too_large)
            return redirect("upload", lifecycle.receive(user, file.name or "", file).pk)
        except Refusal as refusal:
            refused = refusal
    uploads = page_of(request, lifecycle.visible_to(user).select_related("user").order_by("-created_at"))
    limits = {"largest": str(MAX_BYTES), "too_large": too_large, "megabytes": MAX_BYTES // 1_000_000, "rows": MAX_ROWS}
    return show(request, "importing/uploads", _("Import contracts"), refused, page=uploads, **limits)


page.largest_upload = MAX_BYTES + 65_536  # type: ignore[attr-defined]  # the rest of the form needs room too


@require_safe_or_POST
def one(request: HttpRequest, id: UUID) -> HttpResponse:
    upload, user = _upload(request, id), user_of(request)
    if upload.state == Upload.State.DRAFT and upload.user == user:
        preview = ImportPreview(upload, request.POST if request.method == "POST" else None)
        if request.POST.get("do") == "import" and preview.choices and preview.confirmed:
            lifecycle.start(user, upload, preview.choices)
        else:
            return show(request, "importing/preview", _("Import contracts"), upload=upload, preview=preview)
    if request.method == "POST":
        return redirect("upload", id)
    rows = list(islice(chain.from_iterable(_report(upload)), SHOWN))
    return show(request, "importing/upload", _("Import contracts"), upload=upload, rows=rows)


@require_POST
def discard(request: HttpRequest, id: UUID) -> HttpResponse:
    lifecycle.discard(user_of(request).actor, _upload(request, id))
    return redirect("uploads")


@require_safe
def report(request: HttpRequest, id: UUID) -> StreamingHttpResponse:
    header = [_("Line"), _("Number"), _("Outcome"), _("Needs review because")]
    lines = csv_export.stream(header, _report(_upload(request, id)))
    headers = {"Content-Disposition": 'attachment; filename="import-report.csv"'}
    return StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8", headers=headers)


def _report(upload: Upload) -> Iterator[list[tuple[object, ...]]]:
    words = {outcome: str(name) for outcome, name in OUTCOMES.items()}
    parts = upload.report.order_by("pk").values_list("pk", flat=True)
    batches = (upload.report.get(pk=pk).rows for pk in parts)
    return ([(line, number, words[outcome], why) for line, number, outcome, why in rows] for rows in batches)


def _importer(request: HttpRequest) -> User:
    require(lifecycle.may_import(user := user_of(request)))
    return user


def _upload(request: HttpRequest, id: UUID) -> Upload:
    return get_object_or_404(lifecycle.visible_to(_importer(request)), pk=id)
