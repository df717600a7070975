from opsconsole.store import rows
from opsconsole.web import health
from outbox import heartbeat
from tests.office import later, run_tasks, step


def test_readiness_shows_a_silent_stall_and_the_backlogs_age(client, office, billing, monkeypatch):
    monkeypatch.setattr(heartbeat, "_written", {})
    heartbeat.beat(heartbeat.WORKER)
    run_tasks()
    assert client.get("/readyz").status_code == 200
    office.offer(step())
    office.propose()
    with later(seconds=90):
        answer = client.get("/readyz")
    assert (answer.status_code, answer.json()["stalled"]) == (503, ["worker", "sweep"])
    assert answer.json()["backlog_seconds"] >= 90
    assert client.get("/healthz").status_code == 200


def test_a_load_balancer_probes_by_the_machines_address_and_without_tls(client, db, settings):
    settings.SECURE_SSL_REDIRECT, machine = True, {"Host": "192.0.2.5:8000"}
    assert client.get("/healthz", headers=machine).json() == {"alive": True}
    assert "stalled" in client.get("/readyz", headers=machine).json()
    assert client.get("/metrics", headers=machine).status_code == 400


def test_a_database_that_cannot_write_a_file_is_not_ready(client, db):
    assert "database" not in client.get("/readyz").json()["stalled"]
    rows.execute("SET LOCAL temp_file_limit = 0")
    assert client.get("/readyz").json()["stalled"] == ["database"]


def test_a_home_without_room_is_not_ready(client, db, monkeypatch):
    assert "disk" not in client.get("/readyz").json()["stalled"]
    monkeypatch.setattr(health, "LEAST_FREE_BYTES", 2**60)
    assert "disk" in client.get("/readyz").json()["stalled"]
