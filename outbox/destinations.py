import base64
import os
import random
from datetime import timedelta

from cryptography.fernet import Fernet
from django.conf import settings

from opsconsole import config
from opsconsole.store.cache import remembered
from opsconsole.tools import MAIL

from .models import Destination

LONGEST_BACKOFF = 3600
# Giving up on a server that is still checking a mail can duplicate it. Yet its lease has to end within a minute.
MAIL_SECONDS = 40


@remembered
def destinations() -> dict[str, Destination]:
    return {MAIL: Destination(name=MAIL, timeout_seconds=MAIL_SECONDS)} | Destination.objects.in_bulk()


def configured(destination: Destination) -> bool:
    if destination.name == MAIL:
        return bool(settings.EMAIL_URL)
    return not destination.credential_env or bool(os.environ.get(destination.credential_env))


def credential(destination: Destination) -> str:
    if destination.credential_env:
        return os.environ.get(destination.credential_env, "").strip()
    return decrypted(destination.encrypted_credential) if destination.encrypted_credential else ""


def encrypted(credential: str) -> str:
    return _cipher().encrypt(credential.encode()).decode()


def decrypted(stored: str) -> str:
    return _cipher().decrypt(stored).decode()


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(config.key("credentials")))


def lease(destination: Destination) -> timedelta:
    """The timeout, and a margin in which to start the call and to settle it."""
    return timedelta(seconds=destination.timeout_seconds + min(max(destination.timeout_seconds, 5), 15))


def backoff(destination: Destination, tries: int, retry_after: float | None = None) -> timedelta:
    """Capped exponential backoff with full jitter, and never sooner than the destination asked for."""
    ceiling = min(destination.backoff_seconds * 2 ** min(max(tries - 1, 0), 30), LONGEST_BACKOFF)
    return timedelta(seconds=max(random.uniform(0, ceiling), retry_after or 0))
