from django.conf import settings
from django.contrib.auth.models import Group
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from opsconsole.store.fields import new_id


class Manager(models.Model):
    """A person who approves for a group."""

    group = models.ForeignKey(Group, models.PROTECT, related_name="managers", verbose_name=_("group"))
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="manages", verbose_name=_("user"))

    class Meta:
        verbose_name = _("manager")
        verbose_name_plural = _("managers")
        constraints = [models.UniqueConstraint(name="manager_once", fields=["group", "user"])]

    def __str__(self) -> str:
        return f"{self.user} ({self.group})"


class Delegation(models.Model):
    """From the first day through the last, the delegate may decide whatever the manager may."""

    name = models.SlugField(_("name"), max_length=64, unique=True)
    manager = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", verbose_name=_("manager"))
    delegate = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", verbose_name=_("delegate"))
    first_day = models.DateField(_("first day"))
    last_day = models.DateField(_("last day"))
    is_active = models.BooleanField(_("active"), default=True)
    announced = models.BooleanField(default=False)  # the delegate has been told of what was already waiting

    class Meta:
        verbose_name = _("delegation")
        verbose_name_plural = _("delegations")
        constraints = [
            models.CheckConstraint(
                name="delegation_to_another",
                condition=~Q(delegate=F("manager")),
                violation_error_message=_("Choose somebody other than the manager."),
            ),
            models.CheckConstraint(
                name="delegation_days_in_order",
                condition=Q(first_day__lte=F("last_day")),
                violation_error_message=_("The last day cannot be before the first."),
            ),
        ]

    def __str__(self) -> str:
        return self.name


class Approval(models.Model):
    """A question to people: may the subject go ahead, exactly as its digest describes it?"""

    class State(models.TextChoices):
        OPEN = "open", _("Open")
        GRANTED = "granted", _("Granted")
        REJECTED = "rejected", _("Rejected")
        EXPIRED = "expired", _("Expired")
        VOID = "void", _("Void")

    id = models.UUIDField(primary_key=True, default=new_id)
    subject = models.UUIDField(db_index=True)
    digest = models.TextField()
    rule = models.TextField()  # which rule asked
    group = models.TextField(blank=True)  # whose managers decide
    named = ArrayField(models.BigIntegerField(), default=list)  # they and operators decide where there is no group
    excluded = ArrayField(models.BigIntegerField(), default=list)
    quorum = models.IntegerField(default=1)
    state = models.TextField(choices=State, default=State.OPEN)
    stranded = models.BooleanField(default=False)  # too few can approve it, and admins have been told
    opened_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(name="approval_open", fields=["expires_at"], condition=Q(state="open"))]
        constraints = [
            models.CheckConstraint(name="approval_needs_somebody", condition=Q(quorum__gte=1)),
            models.CheckConstraint(
                name="approval_closed_when_decided",
                condition=Q(state="open", closed_at=None) | (~Q(state="open") & Q(closed_at__isnull=False)),
            ),
        ]

    def __str__(self) -> str:
        return str(self.id)


class Decision(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id)
    approval = models.ForeignKey(Approval, models.PROTECT, related_name="decisions", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    on_behalf_of = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    approves = models.BooleanField()
    reason = models.TextField(blank=True)
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(name="decision_once_each", fields=["approval", "user"])]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def byline(self) -> str:
        return byline(self.user, self.on_behalf_of)


def byline(user: object, on_behalf_of: object | None) -> str:
    if not on_behalf_of:
        return str(user)
    return _("%(delegate)s for %(manager)s") % {"delegate": user, "manager": on_behalf_of}
