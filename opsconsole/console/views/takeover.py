from collections import Counter
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from opsconsole.operations.control import takeover
from opsconsole.people.admin_permissions import require, user_of
from opsconsole.tools import Invalid, Refusal

from .. import permissions, queues
from ..pages import page_of, show


@require_POST
def dead_letter(request: HttpRequest, id: UUID) -> HttpResponse:
    try:
        if request.POST.get("action") not in ("retry", "drop"):
            raise Invalid("no_action", _("Choose whether to try again or to drop it."))
        retry = request.POST["action"] == "retry"
        takeover.resolve_dead_letter(id, user_of(request), request.POST.get("reason", ""), retry=retry)
    except Refusal as refusal:
        return _show(request, refusal)
    messages.success(request, _("The message will be tried again.") if retry else _("The message was dropped."))
    return redirect("takeover")


def _show(request: HttpRequest, refusal: Refusal | None = None) -> HttpResponse:
    require(permissions.oversees(user_of(request)))
    operations = page_of(request, queues.listed(takeover.queue(), "owner").order_by("advanced_at", "id"))
    letters = page_of(request, takeover.dead_letters().order_by("dead_at", "id"), "letters")
    counts = Counter(map(takeover.likeness, operations.rows) if user_of(request).is_operator else ())
    rows = [(each, counts[takeover.likeness(each)]) for each in operations.rows]
    return show(request, "takeover", _("Takeover"), refusal, page=operations, rows=rows, letters=letters)


page = require_safe(_show)
