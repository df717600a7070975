import pytest
from django.test import Client

from tests.office import step
from tests.receiver import drop


@pytest.fixture(autouse=True)
def billing(office, receiver):
    office.destination(receiver.url, breaker_failures=100)


@pytest.fixture
def client_of():
    def signed_in(user):
        client = Client()
        client.force_login(user)
        return client

    return signed_in


@pytest.fixture
def proposed(office):
    """An operation at the gate."""
    office.offer(step(undo="resend"), risk="medium")
    return office.propose(arguments={"invoice": "A-1"}, rationale="It falls due on Friday.")


@pytest.fixture
def stuck(office, receiver, proposed):
    """An operation whose call took effect, and whose answer was lost."""
    receiver.script("/charge", drop(apply=True))
    operation = office.work(office.approve(proposed))
    assert operation.state == "needs_human"
    return operation
