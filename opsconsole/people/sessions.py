"""Who is signed in, at the cost of two prepared statements. Every page and every decision starts with this."""

from copy import copy
from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.sessions.backends import db
from django.utils import timezone

from opsconsole.store import cache
from opsconsole.store.rows import execute

from .directory import user_by_id
from .models import User


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        live = "SELECT session_data FROM django_session WHERE session_key = %s AND expire_date > %s"
        if found := execute(live, [self.session_key, timezone.now()]):
            return self.decode(found[0][0])
        self._session_key = None
        return {}


class Backend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        cache.refresh()
        try:
            user = copy(user_by_id(user_id))  # the request may change its own
        except User.DoesNotExist:
            return None
        return user if self.user_can_authenticate(user) else None
