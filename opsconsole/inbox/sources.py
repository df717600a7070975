"""Who may post, and the secret that proves it."""

import base64
import os

from opsconsole.store.cache import remembered
from outbox.destinations import decrypted

from .models import Source

SHORTEST_SECRET = 24  # bytes, as Standard Webhooks asks


@remembered
def sources() -> dict[str, Source]:
    return Source.objects.in_bulk()


def secret_of(source: Source) -> str:
    if source.secret_env:
        return os.environ.get(source.secret_env, "").strip()
    return decrypted(source.encrypted_secret)


def usable(secret: str) -> bool:
    try:
        return len(base64.b64decode(secret.removeprefix("whsec_"), validate=True)) >= SHORTEST_SECRET
    except ValueError:
        return False
