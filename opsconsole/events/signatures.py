"""Standard Webhooks signatures, and the secrets that make them."""

import base64
import hmac
import secrets
from datetime import datetime, timedelta

from audit.entries import Actor, record
from opsconsole import config
from opsconsole.sections import take_turn
from opsconsole.store import clock, journal_hooks
from opsconsole.store.change import Change
from outbox.destinations import decrypted, encrypted

from .models import Subscription

PREFIX = "whsec_"
OVERLAP = timedelta(hours=24)


def new_secret() -> str:
    return PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def is_secret(text: str) -> bool:
    try:
        return text.startswith(PREFIX) and 24 <= len(_key(text)) <= 64
    except ValueError:
        return False


def keys_of(subscription: Subscription, now: datetime) -> list[bytes]:
    overlapping = subscription.old_secret_until and now < subscription.old_secret_until
    stored = [subscription.encrypted_secret, *([subscription.encrypted_old_secret] if overlapping else [])]
    return [_key(decrypted(each)) for each in stored]


def headers(keys: list[bytes], event_id: str, body: bytes, now: datetime) -> dict[str, str]:
    timestamp = str(int(now.timestamp()))
    signed = f"{event_id}.{timestamp}.".encode() + body
    signatures = (f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys)
    return {"webhook-id": event_id, "webhook-timestamp": timestamp, "webhook-signature": " ".join(signatures)}


def replace_secret(subscription: Subscription, secret: str, *, overlap: bool = True) -> None:
    """Rotate the secret. The old one goes on signing for a while, so that the receiver can change over."""
    old = subscription.encrypted_secret if overlap else ""
    subscription.encrypted_secret, subscription.encrypted_old_secret = encrypted(secret), old
    subscription.old_secret_until = clock.now() + OVERLAP if old else None


def rotate(name: str, actor: Actor, *, overlap: bool) -> str:
    with Change() as change:
        take_turn()
        subscription = Subscription.objects.get(name=name, kind=Subscription.Kind.WEBHOOK)
        if subscription.encrypted_secret:
            subscription.retired_secrets.append(_hashed(decrypted(subscription.encrypted_secret)))
        replace_secret(subscription, secret := new_secret(), overlap=overlap)
        subscription.save()
        record(change, actor, "subscription.rotated", details={"name": name, "overlap": overlap})
        journal_hooks.announce(change)
    return secret


def is_retired(subscription: Subscription, secret: str) -> bool:
    """Whether this secret was rotated away, perhaps because it had leaked."""
    return _hashed(secret) in subscription.retired_secrets


def _hashed(secret: str) -> str:
    return config.keyed_hash("retired secrets", _key(secret))


def _key(secret: str) -> bytes:
    return base64.b64decode(secret.removeprefix(PREFIX), validate=True)
