"""One answer for many operations in the takeover queue. Each is a decision of its own, on the situation shown."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _, ngettext

from opsconsole.operations import lifecycle
from opsconsole.operations.control import takeover
from opsconsole.operations.models import Operation
from opsconsole.people.admin_permissions import require, user_of
from opsconsole.people.languages import translated
from opsconsole.store import cache
from opsconsole.tools import Conflict, Invalid, Refusal

from ..labels import RESOLUTIONS
from ..pages import as_id, require_safe_or_POST, show, ticked

MOST = 200


@require_safe_or_POST
def page(request: HttpRequest) -> HttpResponse:
    require(user_of(request).is_operator)
    cache.refresh()
    chosen: dict[UUID, str] = {}
    try:
        if request.method == "POST":
            chosen = ticked(request.POST.getlist("item"), MOST)
            return _answer(request, chosen)
        if (id := as_id(request.GET.get("like", ""))) and (like := Operation.objects.filter(pk=id).first()):
            return _preview(request, list(takeover.alike(like).values_list("id", flat=True)[:MOST]))
        return _preview(request, list(ticked(request.GET.getlist("item"), MOST)))
    except Invalid as refusal:
        return _preview(request, list(chosen), refusal)


def _preview(request: HttpRequest, ids: list[UUID], refusal: Refusal | None = None) -> HttpResponse:
    queued = takeover.queue().filter(pk__in=ids).select_related("owner").order_by("advanced_at", "id")
    offered = {each: verdicts for each in queued if (verdicts := takeover.resolutions_for(each))}
    shared = [each for each in takeover.Resolution if all(each in verdicts for verdicts in offered.values())]
    return show(
        request,
        "takeover_bulk",
        _("Answer several"),
        refusal,
        items=[(each, takeover.situation(each), takeover.leg_for(each)) for each in offered],
        verdicts=[(verdict.value, RESOLUTIONS[verdict]) for verdict in shared],
        irreversible=translated(
            lifecycle.listed(sorted({name for each in offered for name in lifecycle.irreversible(each)}))
        ),
        left_out=len(ids) - len(offered),
    )


def _answer(request: HttpRequest, chosen: dict[UUID, str]) -> HttpResponse:
    if request.POST.get("verdict") not in takeover.Resolution:
        raise Invalid("no_verdict", _("Choose what should be done."))
    verdict, reason = takeover.Resolution(request.POST.get("verdict", "")), request.POST.get("reason", "")
    refused = takeover.resolve_all(chosen, user_of(request), verdict, reason)
    if count := len(chosen) - len(refused):
        words = ngettext("You answered for %(count)d operation.", "You answered for %(count)d operations.", count)
        messages.success(request, words % {"count": count})
    if not refused:
        return redirect("takeover")
    operations = Operation.objects.only("title", "digest").in_bulk(refused)
    summary = Conflict("not_all_answered", _("Your answer was not recorded for these. Open each to see how it stands."))
    rows = [(operations.get(id), refusal) for id, refusal in refused.items()]
    return show(request, "takeover_bulk", _("Answer several"), summary, refused=rows)
