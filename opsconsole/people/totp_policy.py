"""Who must have a second factor. Every request asks, so this reads only what is remembered."""

from datetime import date

from django.conf import settings
from django.utils.translation import gettext as _

from approvals import delegations
from approvals.models import Manager
from opsconsole.store.cache import remembered
from opsconsole.tools import Forbidden

from .directory import user_by_id
from .models import User


def required_of(user: User) -> bool:
    """Whether the user needs one. Operators and admins count as approvers, since they can come to decide."""
    if settings.SECOND_FACTOR == "approvers":
        return user.is_admin or user.is_operator or user.pk in _managers() or _stands_in(user)
    return settings.SECOND_FACTOR == "everybody"


def lacks(user: User) -> bool:
    return not user.totp_secret and required_of(user)


def check_decider(user_id: int, *, high_risk: bool) -> None:
    if settings.SECOND_FACTOR == "optional":
        return
    user = user_by_id(user_id)
    if not user.totp_secret and (high_risk or required_of(user)):
        raise Forbidden("second_factor_needed", _("Set up a second factor in your preferences before you decide."))


def _stands_in(user: User) -> bool:
    return user.pk in _last_days() and _last_days()[user.pk] >= delegations.today()


@remembered
def _managers() -> frozenset[int]:
    return frozenset(Manager.objects.values_list("user", flat=True))


@remembered
def _last_days() -> dict[int, date]:
    """The last day of each delegate's latest delegation, begun or not."""
    return dict(delegations.unended().order_by("last_day").values_list("delegate", "last_day"))
