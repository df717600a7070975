"""What an authenticator app does, from the RFC and not from the console's library."""

import base64
import hmac
import re
import time


def code(key, steps_ahead=0):
    counter = int(time.time()) // 30 + steps_ahead
    digest = hmac.digest(base64.b32decode(key.replace(" ", "")), counter.to_bytes(8), "sha1")
    return f"{(int.from_bytes(digest[digest[-1] & 15 :][:4]) & 0x7FFFFFFF) % 10**6:06}"


def enrol(client):
    """Returns the key and the recovery codes."""
    key = re.search(r'id="key">([^<]+)', client.get("/sign-in/enrol/").text)[1]
    return key, re.findall(r"<li><code>([^<]+)", client.post("/sign-in/enrol/", {"code": code(key)}).text)
