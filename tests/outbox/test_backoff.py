import random

import pytest

from outbox.destinations import backoff
from outbox.models import Destination


@pytest.fixture
def delays(monkeypatch):
    monkeypatch.setattr(random, "uniform", random.Random(1).uniform)
    return lambda *arguments: [backoff(Destination(), *arguments).total_seconds() for _ in range(500)]


@pytest.mark.parametrize(("tries", "ceiling"), [(1, 5), (2, 10), (5, 80), (11, 3600), (1000, 3600)])
def test_delays_spread_from_nothing_to_a_ceiling_that_doubles_up_to_an_hour(delays, tries, ceiling):
    drawn = delays(tries)
    assert 0 <= min(drawn) < ceiling * 0.05 and ceiling * 0.95 < max(drawn) <= ceiling


def test_retry_after_outranks_the_ceiling(delays):
    assert set(delays(1, 7200)) == {7200}
