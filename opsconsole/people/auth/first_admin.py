"""The link that creates the first admin. It works for a day, and only until there has been one."""

from datetime import timedelta

from django.conf import settings
from django.core import signing
from django.db.models import QuerySet

from ..models import Role, User

LASTS = timedelta(days=1)


def wanted() -> bool:
    return not _admins().filter(is_active=True).exists()


def link() -> str:
    return f"{settings.PUBLIC_URL}/setup/{_signer().sign('admin')}/"


def accepts(token: str) -> bool:
    try:
        _signer().unsign(token, max_age=LASTS)
    except signing.BadSignature:
        return False
    return wanted()


def _signer() -> signing.TimestampSigner:
    # Creating an admin changes the salt, so a used link stays dead even if its admin is deactivated.
    newest = _admins().order_by("pk").last()
    return signing.TimestampSigner(salt=f"first admin after {newest and newest.pk}", sep=".")


def _admins() -> QuerySet[User]:
    return User.objects.filter(roles__contains=[Role.ADMIN])
