"""Every route to an account leaves an entry, and does nothing if it cannot."""

import io
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection
from django.db.models import F
from django.test import Client

from audit.models import Entry
from opsconsole.operations import agents
from opsconsole.operations.models import Token
from opsconsole.people.auth import first_admin
from opsconsole.people.models import FailedSignIns, User
from tests.office import PASSWORD

NEW = "nine-blue-teapots"


@contextmanager
def audit_down():
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE audit_entry ADD CONSTRAINT down CHECK (false) NOT VALID")
        try:
            yield
        finally:
            cursor.execute("ALTER TABLE audit_entry DROP CONSTRAINT down")


@pytest.fixture
def client():
    return Client(raise_request_exception=False)


def entries(action):
    return list(Entry.objects.filter(action=action).order_by("at"))


def sign_in(client, username, password=PASSWORD):
    return client.post("/admin/login/", {"username": username, "password": password}).status_code


def is_signed_in(client):
    return client.get("/preferences/").status_code == 200


def test_signing_in_and_out_is_recorded_or_does_not_happen(office, client):
    with audit_down():
        assert sign_in(client, "legal-clerk") == 500
    assert not is_signed_in(client)
    assert sign_in(client, "legal-clerk") == 302
    with audit_down():
        assert client.post("/admin/logout/").status_code == 500
    assert client.get("/admin/logout/").status_code == 405
    assert is_signed_in(client)
    client.post("/admin/logout/")
    assert not is_signed_in(client)
    for action in ("user.signed_in", "user.signed_out"):
        assert [entry.actor for entry in entries(action)] == [f"user:{office.clerk.pk}"]


def test_a_failed_sign_in_names_an_account_but_keeps_nothing_that_was_typed(office, client):
    for username, password in [("legal-clerk", NEW), (NEW, "legal-clerk"), ("nul\0", NEW)]:
        assert sign_in(client, username, password) == 200
    failed = entries("user.sign_in_failed")
    assert [entry.facts["name"] for entry in failed] == ["legal-clerk", None, None]
    assert NEW not in str(list(Entry.objects.values()))
    assert not entries("user.signed_in")


def test_a_flood_leaves_few_entries_and_hides_no_other_account(office, client):
    for number in range(17):
        sign_in(client, f"guess-{number}")
    sign_in(client, "legal-clerk", NEW)
    FailedSignIns.objects.update(since=F("since") - timedelta(hours=1))
    sign_in(client, "guess")
    counted = [(entry.facts["name"], entry.facts["failures"]) for entry in entries("user.sign_in_failed")]
    assert counted == [*((None, count) for count in (1, 2, 4, 8, 16)), ("legal-clerk", 1), (None, 1)]
    assert FailedSignIns.objects.count() == 2


@pytest.mark.parametrize("route", ["page", "command"])
def test_a_new_password_is_recorded_or_not_set(office, client, monkeypatch, route):
    monkeypatch.setattr("opsconsole.console.management.commands.changepassword.getpass", lambda prompt: NEW)
    client.force_login(office.clerk)
    client.raise_request_exception = True

    def change():
        if route == "command":
            call_command("changepassword", "legal-clerk", stdout=io.StringIO())
        else:
            form = {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW}
            client.post("/admin/password_change/", form)

    with audit_down(), pytest.raises(DatabaseError):
        change()
    assert User.objects.get(pk=office.clerk.pk).check_password(PASSWORD)
    change()
    user, (entry,) = User.objects.get(pk=office.clerk.pk), entries("user.changed")
    assert user.check_password(NEW)
    assert (entry.facts["name"], entry.facts["changed"]) == ("legal-clerk", ["password"])
    assert entry.actor == ("service:command-line" if route == "command" else f"user:{user.pk}")
    assert NEW not in entry.details
    assert user.password not in entry.details


def test_createsuperuser_is_recorded_or_creates_nobody(office):
    with audit_down(), pytest.raises(DatabaseError):
        call_command("createsuperuser", "--noinput", "--username=admin", verbosity=0)
    call_command("createsuperuser", "--noinput", "--username=admin", verbosity=0)
    (entry,) = entries("user.created")
    assert entry.actor == "service:command-line"
    assert (entry.facts["before"], entry.facts["after"]["roles"]) == (None, ["admin"])


def test_the_first_admin_is_recorded_or_not_created(office, client):
    link, form = first_admin.link(), {"username": "admin", "password1": NEW, "password2": NEW}
    with audit_down():
        assert client.post(link, form).status_code == 500
    assert first_admin.wanted()
    assert client.post(link, form).status_code == 302
    assert is_signed_in(client)
    (created,), (signed_in,) = entries("user.created"), entries("user.signed_in")
    assert created.facts["after"]["roles"] == ["admin"]
    assert created.actor == signed_in.actor == f"user:{User.objects.get(username='admin').pk}"


def test_preferences_are_recorded_with_before_and_after_or_not_changed(office, client):
    client.force_login(office.clerk)
    with audit_down():
        assert client.post("/preferences/", {"time_zone": "Europe/Istanbul"}).status_code == 500
    client.post("/preferences/", {"time_zone": "Europe/Istanbul"})
    (entry,) = entries("preferences.changed")
    assert (entry.facts["before"], entry.facts["after"]) == ({"time_zone": ""}, {"time_zone": "Europe/Istanbul"})


def test_a_role_given_in_the_admin_is_recorded_or_not_given(office, client):
    client.force_login(office.user("admin", roles=["admin"]))
    url, form = f"/admin/people/user/{office.manager.pk}/change/", {"is_active": "on", "roles": ["operator"]}
    with audit_down():
        assert client.post(url, form).status_code == 500
    assert client.post(url, form).status_code == 302
    (entry,) = entries("user.changed")
    before, after = entry.facts["before"], entry.facts["after"]
    assert (before["roles"], before["manages"]) == ([], [office.group.name])
    assert (after["roles"], after["manages"]) == (["operator"], [])


def test_a_token_is_revoked_with_an_entry_or_not_at_all(office):
    token = Token.objects.get()
    with audit_down(), pytest.raises(DatabaseError):
        agents.revoke_token(token, office.clerk.actor)
    agents.revoke_token(token, office.clerk.actor)
    (entry,) = entries("token.revoked")
    assert (entry.facts["before"], entry.facts["after"]) == ({"revoked": False}, {"revoked": True})


def test_loaddata_is_refused():
    with pytest.raises(CommandError, match="Use apply"):
        call_command("loaddata", "users.json")
