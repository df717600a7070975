"""The Prometheus metrics. They come from the database, so every web process gives the same answer."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import accumulate, product
from math import inf

from django.db.models import Min
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from approvals.models import Approval
from audit.models import Verdict
from opsconsole.operations.control import takeover
from opsconsole.operations.journal import lost_calls
from opsconsole.operations.models import Operation
from opsconsole.operations.states import OPEN
from opsconsole.store import cache, clock, rows
from outbox import breaker, heartbeat
from outbox.destinations import destinations
from outbox.models import Pulse
from outbox.outcomes import UNSENT, Outcome

from . import totals
from .counters import ENDINGS, UNDONE
from .request_times import INTERFACES
from .totals import BOUNDS, Totals

MOST_COUNTED = 100_000  # of one state, so that a scrape stays quick when it is needed most
OUTCOMES = [outcome for outcome in Outcome if outcome not in UNSENT]

OLDEST_UNSEALED = """
SELECT at FROM audit_entry WHERE id = (SELECT entries[1] FROM audit_pending WHERE NOT refused ORDER BY id LIMIT 1)
"""


def scrape() -> bytes:
    cache.refresh()
    totals.share()
    return generate_latest(Installation())


class Installation(Collector):
    def collect(self) -> Iterable[Metric]:
        return [*_counted(Totals()), *_operations(), *_outbox(), *_audit()]


def _counted(shared: Totals) -> Iterator[Metric]:
    ended = _counter("operations", "Operations that have ended.", "outcome")
    for outcome in (*ENDINGS.values(), UNDONE):
        ended.add_metric([outcome], shared.of("operations", outcome))
    requests = _counter("requests", "Requests answered.", "interface", "status")
    for interface, hundreds in product(INTERFACES, range(2, 6)):
        requests.add_metric([interface, f"{hundreds}xx"], shared.of("requests", interface, hundreds))
    yield from (ended, requests)
    for name, text in (("calls", "Calls made, retries included."), ("retries", "Calls made after the first try.")):
        calls = _counter(name, text, "destination", "outcome")
        for labels in product(destinations(), OUTCOMES):
            calls.add_metric(labels, shared.of(name, *labels))
        yield calls
    yield _histogram(shared, "request_seconds", "Time to answer, without asked-for waits.", "interface", INTERFACES)
    yield _histogram(shared, "call_seconds", "Time that a call took.", "destination", destinations())


def _operations() -> Iterator[Metric]:
    yield _gauge(
        "in_recovery", "1 from a restore or a failover until an admin ends it.", bool(lost_calls.current_restore())
    )
    unended = Operation.objects.filter(ended_at=None).values("state")
    counts = {state.value: unended.filter(state=state)[:MOST_COUNTED].count() for state in OPEN}
    yield _gauges("open_operations", "Operations that have not ended.", "state", counts)
    opened = Approval.objects.filter(state=Approval.State.OPEN).aggregate(at=Min("opened_at"))["at"]
    yield _gauge("oldest_approval_age_seconds", "How long the oldest open approval has waited.", _age(opened, 0))


def _outbox() -> Iterator[Metric]:
    ages = {name: age.total_seconds() for name, age in heartbeat.backlog_ages().items()}
    yield _gauges("oldest_message_age_seconds", "How long the oldest due message has waited.", "destination", ages)
    yield _gauge("dead_messages", "Messages left to a person.", takeover.dead_letters()[:MOST_COUNTED].count())
    failing = breaker.failing()
    states = GaugeMetricFamily("opsconsole_breaker_state", "1 for its present state.", labels=["destination", "state"])
    for name, state in product(destinations(), ("closed", "open", "half_open")):
        states.add_metric([name, state], state == (failing[name].state if name in failing else "closed"))
    yield states
    last = dict(Pulse.objects.values_list("duty", "at"))
    pulses = {duty: _age(last.get(duty), inf) for duty in (heartbeat.WORKER, heartbeat.SWEEP)}
    yield _gauges("pulse_age_seconds", "Time since a worker, or beat's sweep, last showed life.", "duty", pulses)
    yield _gauge("backup_age_seconds", "Age of the data in the last backup.", _age(last.get("backup"), inf))


def _audit() -> Iterator[Metric]:
    [(unsealed,)] = rows.execute(OLDEST_UNSEALED) or [(None,)]
    yield _gauge("oldest_unsealed_entry_age_seconds", "How long an audit entry has been unsealed.", _age(unsealed, 0))
    verdict = Verdict.objects.first() or Verdict()
    yield _gauge("audit_broken", "1 if the audit log does not verify.", bool(verdict.problem))
    yield _gauge("audit_verified_age_seconds", "Time since the whole log last verified.", _age(verdict.passed_at, inf))


def _age(since: datetime | None, otherwise: float) -> float:
    return max(0, (clock.now() - since).total_seconds()) if since else otherwise


def _counter(name: str, text: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"opsconsole_{name}", text, labels=labels)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"opsconsole_{name}", text, value)


def _gauges(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"opsconsole_{name}", text, labels=[label])
    for each, value in values.items():
        family.add_metric([each], value)
    return family


def _histogram(shared: Totals, name: str, text: str, label: str, values: Iterable[str]) -> Metric:
    family = HistogramMetricFamily(f"opsconsole_{name}", text, labels=[label])
    for each in values:
        counts = accumulate(shared.of(name, each, bound) for bound in BOUNDS)
        buckets = list(zip(map(floatToGoString, BOUNDS), counts, strict=True))
        family.add_metric([each], buckets, shared.of(name, each, "sum"))
    return family
