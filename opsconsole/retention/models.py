from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from opsconsole.store.fields import new_id

FOR_GOOD, FEWEST_MONTHS, MOST_MONTHS = 0, 6, 1200
PERIODS = ("low_months", "medium_months", "high_months", "other_months")


def validate_months(months: int) -> None:
    if months != FOR_GOOD and not FEWEST_MONTHS <= months <= MOST_MONTHS:
        raise ValidationError(_("Give from 6 to 1200 months, or 0 to keep it for good."))


class Retention(models.Model):
    """For how many months data is kept once its operation has ended."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    low_months = models.IntegerField(_("low risk"), default=FOR_GOOD, validators=[validate_months])
    medium_months = models.IntegerField(_("medium risk"), default=FOR_GOOD, validators=[validate_months])
    high_months = models.IntegerField(_("high risk"), default=FOR_GOOD, validators=[validate_months])
    other_months = models.IntegerField(
        _("refused proposals and sent notifications"), default=FOR_GOOD, validators=[validate_months]
    )

    class Meta:
        constraints = [
            models.CheckConstraint(name="one_row_of_retention", condition=Q(id=1)),
            models.CheckConstraint(
                name="retention_lasts_six_months",
                condition=Q(*(Q((name, FOR_GOOD)) | Q((f"{name}__gte", FEWEST_MONTHS)) for name in PERIODS)),
            ),
        ]


class Target(models.TextChoices):
    OPERATION = "operation", _("An operation, by its id")
    USER = "user", _("A user of the console, by username")
    TEXT = "text", _("Somebody else, by a name or an address")
    SUBJECT = "subject", _("A subject, such as a contract's number")


class Hold(models.Model):
    """A legal hold. Releasing it deletes the row; the audit log has its history."""

    id = models.UUIDField(primary_key=True, default=new_id)
    kind = models.TextField(choices=Target)
    target = models.TextField()
    reason = models.TextField()
    placed_at = models.DateTimeField()


class Erasure(models.Model):
    """What one erasure or purge covered, in opaque ids, so that it can be repeated after a restore."""

    id = models.UUIDField(primary_key=True, default=new_id)
    at = models.DateTimeField()
    scope = models.JSONField()
