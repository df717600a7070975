"""An operation's page and its forms, as a browser uses them."""

import re


def decide(client, operation, decision="approve", **fields):
    return client.post(operation.get_absolute_url(), {"decision": decision, "digest": operation.digest, **fields})


def read(client, operation):
    response = client.get(operation.get_absolute_url())
    assert response.status_code == 200
    return response.text


def act(client, operation, action, **fields):
    return client.post(f"{operation.get_absolute_url()}{action}/", fields)


def hidden(page, name):
    return re.search(rf'name="{name}" value="(\w+)"', page)[1]
