import pytest
from django.db import connection

from opsconsole.operations import registry
from opsconsole.store import cache
from outbox.dispatcher import Dispatcher
from tests.mailserver import MailServer
from tests.office import Office
from tests.receiver import Receiver


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Tests commit for real, so the tables are emptied between them, the audit log too."""
    with django_db_blocker.unblock(), connection.cursor() as cursor:
        cursor.execute("ALTER TABLE audit_entry DISABLE TRIGGER never_truncated")


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def mail(settings):
    with MailServer() as server:
        settings.EMAIL_URL = server.url
        yield server


@pytest.fixture
def office(transactional_db, monkeypatch, settings):
    """Users, an agent and a worker, on real commits."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    monkeypatch.setattr(registry, "_coded", dict(registry._coded))
    cache.refresh()
    dispatcher = Dispatcher()
    yield Office(dispatcher)
    dispatcher.close()
