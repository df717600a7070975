from django.db import models
from django.utils.translation import gettext_lazy as _

from outbox.models import Destination, rule_field


class Provider(models.Model):
    """The service behind `request_payment` or `request_signature`. Without one, the tool is not offered."""

    TOOLS = ("request_payment", "request_signature")
    RECOVERIES = (
        ("human", _("Ask a person")),
        ("resend", _("Send again: the service drops repeats of a key")),
        ("lookup", _("Look the key up")),
    )

    tool = models.CharField(_("tool"), max_length=64, unique=True, choices=[(name, name) for name in TOOLS])
    is_active = models.BooleanField(_("active"), default=True)
    destination = models.ForeignKey(Destination, models.PROTECT, related_name="+")
    path = models.CharField(_("path"), max_length=500)
    recovery = models.CharField(_("when an answer is lost"), max_length=10, choices=RECOVERIES, default="human")
    lookup_path = models.CharField(_("look-up path"), max_length=500, blank=True)
    dedupe_hours = models.FloatField(_("hours for which repeats are dropped"), default=24)
    undo_path = models.CharField(_("undo path"), max_length=500, blank=True)
    undo_recovery = models.CharField(
        _("when the undo's answer is lost"), max_length=10, choices=RECOVERIES, default="human"
    )
    undo_lookup_path = models.CharField(_("the undo's look-up path"), max_length=500, blank=True)
    applied_when = rule_field(_("applied when"))
    refused_when = rule_field(_("refused when"))
    retry_when = rule_field(_("try later when"))
    found_when = rule_field(_("found when"))
    undo_applied_when = rule_field(_("undo applied when"))
    undo_refused_when = rule_field(_("undo refused when"))
    undo_retry_when = rule_field(_("try the undo later when"))
    undo_found_when = rule_field(_("undo found when"))

    class Meta:
        verbose_name = _("payment or signature provider")
        verbose_name_plural = _("payment and signature providers")

    def __str__(self) -> str:
        return self.tool
