"""A destination's credential reaches its receiver, and no page, log or audit entry."""

import pytest

from audit.models import Entry
from outbox.models import Attempt
from tests.office import step
from tests.receiver import answer

SECRET = "seven-green-kettles"


@pytest.mark.parametrize("source", [{"credential": f"Bearer {SECRET}"}, {"credential_env": "BILLING_TOKEN"}])
def test_a_credential_never_shows_even_if_the_receiver_repeats_it(
    office, receiver, client_of, monkeypatch, caplog, source
):
    monkeypatch.setenv("BILLING_TOKEN", f"Bearer {SECRET}")
    client, settings = client_of(office.user("admin", roles=["admin", "operator"])), "/admin/outbox/destination/"
    form = client.get(f"{settings}billing/change/").context["adminform"].form
    fields = {field.name: field.value() for field in form if field.value()}
    assert client.post(f"{settings}billing/change/", fields | source).status_code == 302
    office.offer(step())
    receiver.script("/charge", answer(500, body={"error": f"the token {SECRET} has no ledger"}))
    operation = office.work(office.propose())
    assert receiver.requests[0].headers["Authorization"] == f"Bearer {SECRET}"

    entries = Entry.objects.all()
    urls = [
        *("/", "/takeover/", "/pauses/", operation.get_absolute_url(), settings, f"{settings}billing/change/"),
        *(f"/admin/outbox/attempt/{each.pk}/change/" for each in Attempt.objects.all()),
        *(f"/admin/audit/entry/{each.pk}/change/" for each in entries),
    ]
    pages = {url: client.get(url) for url in urls}
    assert {page.status_code for page in pages.values()} == {200}
    assert "has no ledger" in pages[operation.get_absolute_url()].text
    assert [url for url, page in pages.items() if SECRET in page.text] == []
    assert SECRET not in caplog.text + "".join(each.details for each in entries)
