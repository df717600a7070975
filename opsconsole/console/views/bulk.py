"""Approving several routine operations after one preview. Each is a decision of its own, on the digest shown."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.translation import gettext as _, ngettext

from approvals import votes
from opsconsole.operations import visibility
from opsconsole.operations.gate import decisions
from opsconsole.operations.models import Operation
from opsconsole.people.admin_permissions import user_of
from opsconsole.people.models import User
from opsconsole.store import cache
from opsconsole.tools import Conflict, Forbidden, Invalid, Refusal

from .. import queues
from ..operation.context import plan_of
from ..pages import require_safe_or_POST, show, ticked


@require_safe_or_POST
def page(request: HttpRequest) -> HttpResponse:
    cache.refresh()
    try:
        return _approve(request) if request.method == "POST" else _preview(request)
    except Invalid as refusal:
        return show(request, "bulk", _("Approve several"), refusal)


def _preview(request: HttpRequest) -> HttpResponse:
    ids = ticked(request.GET.getlist("item"))
    waiting = queues.approvals(user_of(request)).filter(pk__in=ids).select_related("agent", "requester", "approval")
    items = [
        (each, render_to_string("console/parts/bulk_preview.html", {"operation": each, **plan_of(each)}))
        for each in waiting
        if queues.is_routine(each)
    ]
    return show(request, "bulk", _("Approve several"), items=items, left_out=len(ids) - len(items))


def _approve(request: HttpRequest) -> HttpResponse:
    user, digests = user_of(request), ticked(request.POST.getlist("item"))
    operations = visibility.visible_to(user).only(*queues.LISTED).in_bulk(digests)
    refused = []
    for id, digest in digests.items():
        try:
            _approve_one(operations.get(id), user, digest)
        except Refusal as refusal:
            refused.append((operations.get(id), refusal))
    if count := len(digests) - len(refused):
        words = ngettext("You approved %(count)d operation.", "You approved %(count)d operations.", count)
        messages.success(request, words % {"count": count})
    if not refused:
        return redirect("approvals")
    summary = Conflict("not_all_approved", _("These were not approved. Open each to see how it stands."))
    return show(request, "bulk", _("Approve several"), summary, refused=refused)


def _approve_one(operation: Operation | None, user: User, digest: str) -> None:
    if not operation:
        raise Forbidden("not_an_approver", _("You are not among the people who can decide this."))
    if digest != operation.digest:  # or the risk below would be that of another version
        raise votes.stale()
    if not queues.is_routine(operation):
        raise Conflict("not_routine", _("It has been decided, or needs a decision on its own page."))
    decisions.decide(operation.id, user, digest, approve=True)
