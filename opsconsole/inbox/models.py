from django.db import models
from django.utils.translation import gettext_lazy as _

from outbox.models import Destination, name_validator


class Source(models.Model):
    """A service that may post messages."""

    name = models.CharField(_("name"), primary_key=True, max_length=58, validators=[name_validator])
    destination = models.ForeignKey(
        Destination, models.PROTECT, null=True, blank=True, related_name="+", verbose_name=_("destination")
    )
    secret_env = models.CharField(_("environment variable with the secret"), max_length=100, blank=True)
    encrypted_secret = models.TextField(blank=True, editable=False)
    is_active = models.BooleanField(_("active"), default=True)

    class Meta:
        verbose_name = _("inbox source")
        verbose_name_plural = _("inbox sources")

    def __str__(self) -> str:
        return self.name

    @property
    def queue(self) -> str:
        """The name of its own queue. Its destination's breaker may be open just when its reports matter most."""
        return f"inbox-{self.name}"


class Receipt(models.Model):
    """A record that a message has arrived. Its content is kept only in the outbox, until it is handled."""

    digest = models.TextField(primary_key=True)  # of the source and the message's id
    received_at = models.DateTimeField()
    done_at = models.DateTimeField(null=True)
