"""Who is signed in, at the cost of two prepared statements. Every page and every decision starts with this."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.backends import ModelBackend
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.http import HttpRequest

from opsconsole.store import cache, clock, rows, together
from opsconsole.type_aliases import Json

from . import totp_policy
from .directory import user_by_id
from .models import User

LIVE = "SELECT session_key, session_data FROM django_session WHERE session_key = ANY(%s) AND expire_date > %s"


def is_signed_in(request: HttpRequest) -> bool:
    """Whether a request that has passed no middleware has a valid session."""
    key = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
    return bool(key) and SESSION_KEY in SessionStore(key)


def end_all(*users: User) -> None:
    """End users' sessions, and those that wait for a code. They have no column for their user, so this reads all."""
    ids = {str(user.pk) for user in users}
    live = Session.objects.filter(expire_date__gt=clock.now()).iterator()
    theirs = [each.pk for each in live if _owner(each.get_decoded()) in ids]
    Session.objects.filter(pk__in=theirs).delete()


def _owner(session: Json) -> str:
    return str(session.get(SESSION_KEY) or session.get("arrival", {}).get("user"))


def _stored(keys: Sequence[str]) -> list[str | None]:
    return list(map(dict(rows.execute(LIVE, [list(keys), clock.now()])).get, keys))


class SessionStore(db.SessionStore):
    def load(self) -> Json:
        key = self.session_key or ""
        if key.isalnum() and (found := together.ask(_stored, key) or _stored([key])[0]):
            return self.decode(found)
        self._session_key = None
        return {}

    # Django would count these three from the process's own clock.
    def set_expiry(self, value: datetime | timedelta | int | None) -> None:
        super().set_expiry(clock.now() + value if isinstance(value, timedelta) else value)

    def get_expiry_age(self, **given: Any) -> int:
        return super().get_expiry_age(**{"modification": clock.now()} | given)

    def get_expiry_date(self, **given: Any) -> datetime:
        return super().get_expiry_date(**{"modification": clock.now()} | given)


class Backend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        cache.refresh()
        try:
            user = rows.copy(user_by_id(user_id))  # the request may change its own
        except User.DoesNotExist:
            return None
        return user if self.user_can_authenticate(user) and not totp_policy.lacks(user) else None
