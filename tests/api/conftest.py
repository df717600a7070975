import json

import pytest


@pytest.fixture
def api(client, office):
    """Django's client, as the office's agent."""

    class Api:
        def post(self, body, key="k", token=office.token, **headers):
            headers = {"Authorization": f"Bearer {token}", **({"Idempotency-Key": key} if key else {}), **headers}
            text = body if isinstance(body, str | bytes) else json.dumps(body)
            return client.post("/api/v1/operations", text, content_type="application/json", headers=headers)

        def get(self, path, token=office.token, method="get"):
            return getattr(client, method)(f"/api/v1{path}", headers={"Authorization": f"Bearer {token}"})

    return Api()
