"""The nearest notice deadlines among the contracts that a user can see, whether or not an agent has noticed them."""

from django.http import HttpRequest
from django.template.loader import render_to_string

from opsconsole.people.admin_permissions import user_of

from . import upcoming

FEW = 5


def deadlines(request: HttpRequest) -> str:
    user = user_of(request)
    seen = upcoming.outlooks_of(user)
    counts = upcoming.counts(seen)
    if not counts["all"]:
        return ""
    undecided = seen.filter(upcoming.filters()["undecided"]).order_by("notice_deadline", "pk")
    rows = upcoming.described(user, list(undecided.values_list("pk", flat=True)[:FEW]))
    context = {"rows": rows, "counts": counts, "more": counts["undecided"] - len(rows)}
    return render_to_string("legalops/home_panel.html", context)
