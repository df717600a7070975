"""The page that shows what a restore left in doubt, and ends restore mode."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from opsconsole.gateway.models import Declaration
from opsconsole.operations.control import restore_mode
from opsconsole.operations.models import Restore
from opsconsole.people.admin_permissions import require, user_of
from opsconsole.tools import Refusal

from .. import permissions
from ..pages import page_of, require_safe_or_POST, show


@require_safe_or_POST
def page(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    require(user.is_admin if request.method == "POST" else permissions.oversees(user))
    if request.method != "POST":
        return _show(request)
    try:
        restore_mode.end(user.actor, request.POST.get("reason", ""))
    except Refusal as refusal:
        return _show(request, refusal)
    messages.success(request, _("Recovery has ended. Each step in doubt is now settled by its own rule."))
    return redirect("recovery")


def _show(request: HttpRequest, refusal: Refusal | None = None) -> HttpResponse:
    restore = Restore.objects.order_by("restored_at").last()
    doubted = page_of(request, restore_mode.in_doubt().order_by("id"))
    off = Declaration.objects.filter(is_active=False).order_by("name").values_list("name", flat=True)
    return show(request, "recovery", _("Recovery"), refusal, restore=restore, page=doubted, tools_off=off)
