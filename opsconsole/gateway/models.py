from django.contrib.auth.models import Group
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from opsconsole.tools import Risk
from outbox.models import between, name_validator

RISKS = [(Risk.LOW.value, _("Low")), (Risk.MEDIUM.value, _("Medium")), (Risk.HIGH.value, _("High"))]


class Declaration(models.Model):
    """A tool without code. The audit log has its earlier versions."""

    name = models.CharField(_("name"), primary_key=True, max_length=64, validators=[name_validator])
    version = models.IntegerField(_("version"), default=1, editable=False)
    is_active = models.BooleanField(_("active"), default=True)
    description = models.TextField(_("description"), max_length=4000, blank=True)
    risk = models.CharField(_("risk"), max_length=10, choices=RISKS, default=Risk.HIGH.value)
    approver_group = models.ForeignKey(
        Group, models.PROTECT, null=True, blank=True, related_name="+", verbose_name=_("approver group")
    )
    approvals = models.IntegerField(_("approvals"), default=1, validators=between(1, 10))
    business_key = ArrayField(models.TextField(), default=list, blank=True, verbose_name=_("business key"))
    repeatable = models.BooleanField(_("repeatable"), default=False)
    title = models.CharField(_("title"), max_length=200, blank=True)
    subject = models.CharField(_("subject"), max_length=200, blank=True)
    # JSON kept as text: jsonb would reorder the properties, and approvers read them in the order given.
    schema = models.TextField(_("schema"))
    steps = models.TextField(_("steps"))

    class Meta:
        verbose_name = _("tool")
        verbose_name_plural = _("tools")
        constraints = [
            models.CheckConstraint(
                name="risky_tool_has_approvers", condition=Q(risk=Risk.LOW.value) | Q(approver_group__isnull=False)
            )
        ]

    def __str__(self) -> str:
        return self.name
