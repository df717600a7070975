from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from approvals import delegations
from opsconsole.people import handover
from opsconsole.people.admin_permissions import user_of
from opsconsole.tools import Refusal

from ..pages import page_of, require_safe_or_POST, show


@require_safe_or_POST
def page(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _show(request)
    try:
        form = handover.hand_over(user_of(request), request.POST.dict())
    except Refusal as refusal:
        return _show(request, refusal)
    if form.errors:
        return _show(request, form=form)
    messages.success(request, _("Handed over. You can still decide yourself."))
    return redirect("delegations")


@require_POST
def end(request: HttpRequest, id: int) -> HttpResponse:
    try:
        handover.end(id, user_of(request))
    except Refusal as refusal:
        return _show(request, refusal)
    messages.success(request, _("The delegation has ended. What was decided under it stands."))
    return redirect("delegations")


def _show(
    request: HttpRequest, refusal: Refusal | None = None, form: handover.HandOverForm | None = None
) -> HttpResponse:
    user = user_of(request)
    visible = handover.visible_to(user).select_related("manager", "delegate")
    found = page_of(request, visible.order_by("-is_active", "-last_day", "-id"))
    in_force = set(delegations.in_force().filter(pk__in=[each.pk for each in found.rows]))
    return show(
        request,
        "delegations",
        _("Delegation"),
        refusal,
        page=found,
        rows=[(each, each in in_force, handover.may_end(user, each)) for each in found.rows],
        today=delegations.today(),
        form=form or (handover.HandOverForm(user) if handover.may_hand_over(user) else None),
    )
