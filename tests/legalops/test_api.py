import pytest

from tests.legalops.conftest import CLAUSE
from tests.office import GROUP

TASK = {"contract": "SZL-2026-1842", "title": "Decide"}


@pytest.fixture
def get(client, office, register):
    return lambda path: client.get(path, headers={"Authorization": f"Bearer {office.token}"})


def test_a_contract_comes_with_its_clause_and_dates(get):
    contract = get("/api/v1/contracts/SZL-2026-1842").json()
    assert contract["clauses"] == [{"position": 1, "text": CLAUSE}]
    assert (contract["group"], contract["status"], contract["task_due"]) == (GROUP, "open", "2026-11-20")


def test_a_number_may_hold_slashes(get):
    for written in ("17/2026", "17%2F2026"):
        assert get(f"/api/v1/contracts/{written}").json()["title"] == "Office lease"


def test_contracts_and_tasks_outside_the_scope_are_refused(get, client):
    for number, status in [("FIN-1", 403), ("NOBODY-1", 403), ("NONE-1", 404), ("a%00b", 404)]:
        assert get(f"/api/v1/contracts/{number}").status_code == status
        assert get(f"/api/v1/tasks?contract={number}").status_code == status
    assert client.get("/api/v1/contracts/SZL-2026-1842").status_code == 401
    assert get("/api/v1/tasks?contract=SZL-2026-1842&limit=0").status_code == 422


def test_tasks_come_in_pages_without_other_peoples_drafts(get, office):
    _, token = office.add_agent("managers-agent", sponsor=office.manager)
    office.propose("create_task", TASK, token=token)
    office.propose("create_task", TASK)
    office.approve(office.propose("create_task", TASK | {"group": GROUP}))
    first = get("/api/v1/tasks?contract=SZL-2026-1842&limit=1").json()
    second = get(first["next"]).json()
    holders = [(task["owner"], task["group"]) for task in first["items"] + second["items"]]
    assert (holders, second["next"]) == ([("legal-clerk", None), (None, GROUP)], None)
