"""What `benchmarks.renewals` times, inside an installation that holds the register."""

import statistics
import time
from collections.abc import Callable
from datetime import timedelta
from urllib.parse import urlsplit

import psutil
import time_machine
from django.conf import settings
from django.contrib.auth.models import Group
from django.db import connection
from django.db.models import F
from django.db.models.functions import Concat
from django.test import Client
from django.utils import timezone

from approvals.models import Approval, Manager
from opsconsole.legalops import stored_deadlines
from opsconsole.legalops.models import Contract
from opsconsole.legalops.renewals import renewal_agent, stale_approvals
from opsconsole.people.models import User
from opsconsole.store import cache, clock

PROPOSALS = renewal_agent.A_TURN


def timed(label: str, duty: Callable[[], int], most: float = float("inf")) -> None:
    cache.refresh()
    processes = psutil.Process(), psutil.Process(connection.connection.info.backend_pid)
    started, before, done = time.perf_counter(), [sum(each.cpu_times()[:2]) for each in processes], 0
    while done < most and (batch := duty()):
        done += batch
    clock = time.perf_counter() - started
    ours, theirs = (sum(each.cpu_times()[:2]) - cpu for each, cpu in zip(processes, before, strict=True))
    print(f"{label:28}{done:8,} in {clock:6.3f} s; CPU {ours:5.2f} s, and PostgreSQL's {theirs:5.2f} s")


def run() -> None:
    manager, admin = User.objects.create(username="manager"), User.objects.create(username="admin", roles=["admin"])
    Manager.objects.bulk_create(Manager(user=manager, group=group) for group in Group.objects.all())
    timed("scan", stored_deadlines.refresh_outlooks)
    timed("scan again", stored_deadlines.refresh_outlooks)
    connection.cursor().execute("ANALYZE")
    clock.timestamp = time.time  # which time-machine moves
    with time_machine.travel(timezone.now() + timedelta(days=1)):
        timed("scan on the next day", stored_deadlines.refresh_outlooks)
        timed("proposals", renewal_agent.propose_renewals, PROPOSALS)
        contract = Contract.objects.latest("pk").pk
        for user in (manager, admin):
            client = Client(headers={"Host": urlsplit(settings.PUBLIC_URL).netloc})
            client.force_login(user)
            for path in ("/", "/deadlines/", "/deadlines/?show=missed", f"/contracts/{contract}/"):
                print(f"{path} for the {user}: {statistics.median(visit(client, path) for _ in range(7)):.0f} ms")
        timed("change every contract", lambda: Contract.objects.update(title=Concat(F("title"), F("number"))), 1)
        timed("void approvals", stale_approvals.void_outdated)
        assert Approval.objects.filter(state=Approval.State.VOID).count() >= PROPOSALS


def visit(client: Client, path: str) -> float:
    started = time.perf_counter()
    assert client.get(path).status_code == 200
    return (time.perf_counter() - started) * 1000
