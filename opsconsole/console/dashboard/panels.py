"""The panels on Home. A panel is a function that returns its HTML, or nothing if this user has no use for it."""

from collections.abc import Callable

from django.http import HttpRequest
from django.template.loader import render_to_string

from audit.models import Verdict

type Panel = Callable[[HttpRequest], str]

_panels: list[Panel] = []


def register(*panels: Panel) -> None:
    _panels.extend(panels)


def rendered(request: HttpRequest) -> list[str]:
    return [html for panel in _panels if (html := panel(request))]


def verification(request: HttpRequest) -> str:
    if not getattr(request.user, "reads_everything", False):
        return ""
    return render_to_string("console/parts/verification.html", {"verdict": Verdict.objects.first()})
