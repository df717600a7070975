"""What packs add to Home. A panel is a function that returns its HTML, or nothing if this user has no use for it."""

from collections.abc import Callable

from django.http import HttpRequest

type Panel = Callable[[HttpRequest], str]

_panels: list[Panel] = []


def register(*panels: Panel) -> None:
    _panels.extend(panels)


def rendered(request: HttpRequest) -> list[str]:
    return [html for panel in _panels if (html := panel(request))]
