import shutil
from collections.abc import Callable
from hmac import compare_digest

from django.conf import settings
from django.db import Error, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from opsconsole.api.problems import problem
from opsconsole.config import Config
from opsconsole.operations.agents import bearer_token
from opsconsole.people.models import User
from opsconsole.store import cache, rows
from outbox import heartbeat

type View = Callable[[HttpRequest], HttpResponse]

LEAST_FREE_BYTES = 16 * 1024 * 1024  # a segment of PostgreSQL's write-ahead log


def middleware(get_response: View) -> View:
    """A load balancer probes each machine by its address and over plain HTTP, which pages refuse and redirect."""
    probes: dict[str, View] = {"/healthz": lambda request: alive(), "/readyz": ready}
    return lambda request: probes.get(request.path, get_response)(request)


def alive() -> JsonResponse:
    return JsonResponse({"alive": True})


def ready(request: HttpRequest) -> JsonResponse:
    """Ready when the database answers, the disks have room, a worker is claiming messages, and sweeps reach one."""
    disk = ["disk"] if shutil.disk_usage(Config().home).free < LEAST_FREE_BYTES else []
    try:
        cache.refresh()
        _write_to_the_databases_disk()
        return readiness(disk + heartbeat.stalled(), heartbeat.backlog_age().total_seconds())
    except Error:
        return readiness([*disk, "database"])


def _write_to_the_databases_disk() -> None:
    """Prove that the disk has room by spilling 280 kB to a temporary file. Small updates succeed on a full one."""
    with transaction.atomic():
        rows.execute("SET LOCAL work_mem = '64kB'")
        rows.execute("SELECT count(*) FROM generate_series(1, 20000)")


def readiness(stalled: list[str], backlog: float | None = None) -> JsonResponse:
    body = {"ready": not stalled, "stalled": stalled, "backlog_seconds": backlog}
    response = JsonResponse(body, status=503 if stalled else 200)
    response._has_been_logged = True  # type: ignore[attr-defined]  # or every start would begin with errors in the log
    return response


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        if not _may_scrape(request):
            return problem(401, "bad_token", "Send OPSCONSOLE_METRICS_TOKEN as 'Authorization: Bearer TOKEN'.")
        from opsconsole.monitoring.metrics import scrape  # its library costs memory where nobody scrapes

        return HttpResponse(scrape(), content_type="text/plain; version=0.0.4; charset=utf-8")
    except Error:
        return problem(503, "unavailable", "The database is unavailable.", retry_after=1)


def _may_scrape(request: HttpRequest) -> bool:
    if settings.METRICS_TOKEN and (token := bearer_token(request.headers.get("Authorization", ""))):
        return compare_digest(token.encode(), settings.METRICS_TOKEN.encode())
    return isinstance(user := request.user, User) and (user.reads_everything or user.is_operator)
