import base64

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"a signing secret for these tests").decode()
LIFE = ["approval.requested", "operation.processing", "operation.completed"]


def verified(requests, secret=SECRET):
    return [Webhook(secret).verify(each.body, dict(each.headers)) for each in requests]


def types(events, operation=None):
    return [each["type"] for each in events if not operation or each["data"]["operation"] == str(operation.id)]
