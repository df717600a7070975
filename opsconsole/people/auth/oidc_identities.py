"""Which user an identity provider's claims stand for. Nobody is ever created here."""

from django.conf import settings

from audit.entries import Actor, record
from opsconsole import config
from opsconsole.sections import take_turn
from opsconsole.store import journal_hooks
from opsconsole.store.change import Change
from opsconsole.type_aliases import Json

from .. import sessions
from ..models import User


def match(change: Change, claims: Json) -> User | None:
    """Find the user by the stored subject, or the first time by a verified address that only one user has."""
    provider = _hashed(settings.OIDC_ISSUER) + ":"
    subject = provider + _hashed(claims["sub"])
    take_turn()
    if user := User.objects.filter(sso_subject=subject).first():
        return user if user.is_active else None
    address = claims.get("email")
    if claims.get("email_verified") is not True or not isinstance(address, str) or not _comparable(address):
        return None
    users = [each for each in User.objects.filter(email__iexact=address, is_active=True) if _comparable(each.email)]
    if len(users) != 1 or users[0].sso_subject.startswith(provider):  # an address can pass to another person
        return None
    user = users[0]
    user.sso_subject = subject
    user.save(update_fields=["sso_subject"])
    record(change, user.actor, "user.sso_linked", details={"name": user.username, "issuer": settings.OIDC_ISSUER})
    journal_hooks.announce(change)
    return user


def unlink(change: Change, user: User, actor: Actor) -> None:
    User.objects.filter(pk=user.pk).update(sso_subject="")
    sessions.end_all(user)  # the identity may have been a stranger's
    record(change, actor, "user.sso_unlinked", details={"name": user.username})
    journal_hooks.announce(change)


def _comparable(address: str) -> bool:
    """Lower the case of ASCII only, or ı and i would make different addresses equal."""
    return bool(address) and address.isascii() and address.isprintable()


def _hashed(text: str) -> str:
    return config.keyed_hash("subjects", text.encode(errors="replace"))[:32]
