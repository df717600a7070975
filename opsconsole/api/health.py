from django.db import Error
from django.http import HttpRequest, JsonResponse

from opsconsole.store import cache
from outbox import pulse


def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"alive": True})


def ready(request: HttpRequest) -> JsonResponse:
    """Ready when the database answers, a worker is claiming messages, and beat's sweeps are reaching one."""
    try:
        cache.refresh()
        stalled, backlog = pulse.stalled(), pulse.backlog_age().total_seconds()
    except Error:
        stalled, backlog = ["database"], None
    body = {"ready": not stalled, "stalled": stalled, "backlog_seconds": backlog}
    return JsonResponse(body, status=503 if stalled else 200)
