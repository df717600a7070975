import json
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _


class Entry(models.Model):
    """Something that happened. `leaf` is the record; the columns before it repeat it so that it can be searched.

    Triggers refuse every change but the erasure of `details` and `salt`.
    """

    id = models.UUIDField(primary_key=True)
    at = models.DateTimeField(_("time"))
    transaction = models.UUIDField(_("transaction"))
    operation = models.UUIDField(_("operation"), null=True)
    position = models.IntegerField(_("position"), null=True)  # from 1 within an operation, so that a gap shows
    action = models.TextField(_("action"))
    outcome = models.TextField(_("outcome"))
    actor = models.TextField(_("actor"))  # "user:7", "agent:3" or "service:worker"
    agent = models.BigIntegerField(_("agent"), null=True)
    leaf = models.TextField()  # the exact text that is MACed and sealed: opaque ids and the details' salted digest
    mac = models.TextField()
    details = models.TextField(null=True)  # the exact text that was hashed; erased together with the salt
    salt = models.TextField(null=True)

    class Meta:
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit entries")
        constraints = [
            models.UniqueConstraint(name="entry_position", fields=["operation", "position"]),
            models.CheckConstraint(
                name="entry_of_operation_has_position",
                condition=Q(operation=None, position=None) | Q(operation__isnull=False, position__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return self.action

    @property
    def facts(self) -> dict[str, Any]:
        return json.loads(self.details) if self.details else {}
