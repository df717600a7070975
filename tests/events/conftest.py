import json

import pytest

from tests.events.subscribing import SECRET
from tests.finance import applied


@pytest.fixture
def subscribe(office, receiver, monkeypatch):
    """Apply a subscription: by default a webhook at the receiver."""
    monkeypatch.setenv("LEDGER_SECRET", SECRET)
    office.offer(risk="medium")

    def subscribe(name="ledger", **keys):
        webhook = {"url": f"{receiver.url}/{name}/", "allow_private": True, "secret_env": "LEDGER_SECRET"}
        keys = {"name": name, **({} if "kind" in keys else webhook), **keys}
        lines = (f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None)
        return applied("\n".join(["[[subscriptions]]", *lines]))

    return subscribe
