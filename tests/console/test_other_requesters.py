"""Two users ask for the same, and neither is in the operation's group."""

import json

import pytest

from opsconsole.api.mcp import tools
from opsconsole.operations.control import cancellation
from tests.office import fresh, step

INVOICE = {"invoice": "A-1"}
HERS = ("ayse", "her-reason", "her-context", "her-key")
HIS = ("burak", "his-reason", "his-context", "his-key")


@pytest.fixture
def ask(office):
    office.offer(step(), risk="medium", business_key=("invoice",))

    def ask(name, rationale, context, key):
        user = office.user(name)
        _, token = office.add_agent(f"{name}-agent", sponsor=user)
        said = {"rationale": rationale, "context": {"session": context}}
        office.propose(arguments=INVOICE, token=token, key=key, **said)
        return user, token, office.propose(arguments=INVOICE, token=token, key=key, **said)

    return ask


def words_in(text, words):
    return [each for each in words if each in text]


@pytest.mark.parametrize("ending", ["open", "rejected", "cancelled", "completed"])
def test_whoever_asks_second_reads_nothing_of_the_first(office, ask, client, client_of, ending):
    her, _, operation = ask(*HERS)
    if ending == "rejected":
        office.reject(operation, "Paid by hand")
    him, token, his = ask(*HIS)
    if ending == "cancelled":
        cancellation.cancel(operation.id, her.actor)
    elif ending == "completed":
        office.work(office.approve(operation))
    assert his == operation

    pages, url = client_of(him), operation.get_absolute_url()
    read = [pages.get(each, follow=True).text for each in (url, f"{url}edit/", "/operations/", "/operations/?q=A-1")]
    read += [pages.post(url + each, follow=True).text for each in ("", "reveal/", "lift/", "take/")]
    for path in (f"/api/v1/operations/{operation.id}", "/api/v1/operations"):
        read.append(client.get(path, headers={"Authorization": f"Bearer {token}"}).text)
    body = json.dumps({"params": {"arguments": INVOICE}}).encode()
    read.append(str(tools.call(tools.ToolCall(token, "pay", body))))
    assert all("A-1" in each for each in read)
    assert words_in("".join([*read, pages.get("/").text]), HERS) == []
    assert ("Paid by hand" in read[0]) is (ending == "rejected")
    assert "A-1" not in pages.get("/operations/?q=ayse-agent").text
    assert "A-1" in client_of(her).get("/operations/?q=ayse-agent").text


def test_the_first_reads_nothing_of_the_second_but_an_approver_reads_both(office, ask, client_of):
    her, _, operation = ask(*HERS)
    ask(*HIS)
    hers, managers = (client_of(each).get(operation.get_absolute_url()).text for each in (her, office.manager))
    assert words_in(hers, HERS + HIS) == list(HERS)
    assert words_in(managers, HERS + HIS) == [*HERS, "burak", "his-context", "his-key"]


def test_whoever_asks_second_can_still_cancel(ask, client_of):
    *_, operation = ask(*HERS)
    pages = client_of(ask(*HIS)[0])
    assert f"{operation.get_absolute_url()}cancel/" in pages.get(operation.get_absolute_url()).text
    pages.post(f"{operation.get_absolute_url()}cancel/")
    assert fresh(operation).state == "cancelled"
