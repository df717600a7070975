from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.translation import gettext_lazy as _

from opsconsole.store.fields import new_id
from outbox.models import Destination, between, name_validator


class Subscription(models.Model):
    """Where events go, and which. An empty filter lets everything through."""

    class Kind(models.TextChoices):
        WEBHOOK = "webhook", _("Webhook")
        STREAM = "stream", _("Redis stream")
        TABLE = "table", _("Transaction log (Debezium)")

    name = models.CharField(_("name"), primary_key=True, max_length=57, validators=[name_validator])
    kind = models.CharField(_("kind"), max_length=10, choices=Kind, default=Kind.WEBHOOK)
    is_active = models.BooleanField(_("active"), default=True)
    tools = ArrayField(models.TextField(), default=list, blank=True)
    agents = ArrayField(models.TextField(), default=list, blank=True)
    groups = ArrayField(models.TextField(), default=list, blank=True)
    states = ArrayField(models.TextField(), default=list, blank=True)
    # Each subscription has its own, so that a failing subscriber opens no breaker that a step depends on.
    destination = models.OneToOneField(Destination, models.PROTECT, null=True, related_name="+", editable=False)
    path = models.TextField(blank=True, editable=False)  # a final slash, which a destination's address cannot have
    max_length = models.IntegerField(_("most entries in the stream"), default=100_000, validators=between(1, 10**7))
    encrypted_secret = models.TextField(blank=True, editable=False)
    encrypted_old_secret = models.TextField(blank=True, editable=False)
    retired_secrets = ArrayField(models.TextField(), default=list, editable=False)  # rotated away; keyed hashes
    old_secret_until = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = _("event subscription")
        verbose_name_plural = _("event subscriptions")

    def __str__(self) -> str:
        return self.name

    @property
    def stream(self) -> str:
        return f"opsconsole:events:{self.name}"


class Replay(models.Model):
    """A period whose events have yet to be queued again."""

    id = models.UUIDField(primary_key=True, default=new_id)
    subscription = models.ForeignKey(Subscription, models.CASCADE, related_name="replays")
    since = models.DateTimeField()
    until = models.DateTimeField()
    after = models.UUIDField(null=True)  # the last operation that is done
    queued = models.IntegerField(default=0)


class Logged(models.Model):
    """What Debezium's outbox router reads. A trigger deletes each row at once: only the transaction log keeps it."""

    id = models.UUIDField(primary_key=True)
    aggregatetype = models.CharField(max_length=255)
    aggregateid = models.CharField(max_length=255)
    type = models.CharField(max_length=255)
    payload = models.JSONField(null=True)

    class Meta:
        db_table = "events_outbox"
