"""Auditing what happens to an account outside its admin page: creation, a new password, signing in and out."""

from datetime import timedelta

from audit.entries import Actor, record
from opsconsole.store import journal_hooks, rows
from opsconsole.store.change import Change

from ..forms import UserForm
from ..models import User
from . import lockout

SIGN_IN_PAGE = Actor("service", "sign-in", "sign-in page")  # whoever fails has not shown who they are
FAILURES_COUNTED_FOR = timedelta(hours=1)
NOBODY = 0

COUNT_FAILURE = """
INSERT INTO people_failedsignins AS had (account, since, count) VALUES (%(account)s, %(now)s, 1)
ON CONFLICT (account) DO UPDATE SET
    count = CASE WHEN had.since > %(oldest)s THEN had.count + 1 ELSE 1 END,
    since = CASE WHEN had.since > %(oldest)s THEN had.since ELSE excluded.since END
RETURNING count, since
"""


def create(change: Change, user: User, actor: Actor | None) -> None:
    """Create a user. With no actor, they are creating their own account."""
    user.save()
    after = UserForm(instance=user).state()
    changed = [name for name in after if after[name]] + ["password"] * user.has_usable_password()
    details = {"name": user.username, "changed": changed, "before": None, "after": after}
    record(change, actor or user.actor, "user.created", details=details)


def password_changed(change: Change, user: User, actor: Actor) -> None:
    """Audit a new password, with neither the password nor its hash."""
    state = UserForm(instance=user).state()
    details = {"name": user.username, "changed": ["password"], "before": state, "after": state}
    record(change, actor, "user.changed", details=details)
    journal_hooks.announce(change)


def signed_in(change: Change, user: User, by: str) -> None:
    record(change, user.actor, "user.signed_in", details={"with": by, "second_factor": bool(user.totp_secret)})


def signed_out(change: Change, user: User) -> None:
    record(change, user.actor, "user.signed_out")


def sign_in_failed(change: Change, username: str, *limits: lockout.Limit) -> None:
    """Audit a failure. An unknown name is not kept, since it may be a password.

    An account's failures are recorded whenever their number in the hour doubles, so a million make twenty entries.
    """
    user = User.objects.filter(username=username).first()
    if limits and lockout.strike(change, username, *limits) and user:
        guessed = "codes" if lockout.CODES in limits else "passwords"
        record(change, SIGN_IN_PAGE, "user.locked_out", "refused", {"name": user.username, "guessed": guessed})
    counting = {"account": user.pk if user else NOBODY, "now": change.now, "oldest": change.now - FAILURES_COUNTED_FOR}
    count, since = rows.execute(COUNT_FAILURE, counting)[0]
    if count.bit_count() == 1:
        details = {"name": user and user.username, "failures": count, "since": since}
        record(change, SIGN_IN_PAGE, "user.sign_in_failed", "refused", details)
