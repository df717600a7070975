import json

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from opsconsole.type_aliases import Json


class IdsField(models.Field):
    def db_type(self, connection: object) -> str:
        return "uuid[]"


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
    def facts(self) -> Json:
        return json.loads(self.details) if self.details else {}


class Pending(models.Model):
    """The entries of one INSERT, queued by a trigger for sealing. Those that fail their check stay, as evidence."""

    id = models.BigAutoField(primary_key=True)
    entries = IdsField()
    refused = models.BooleanField(db_default=False)


class Batch(models.Model):
    """Consecutive leaves of the tree. A row for each leaf would cost more than all the rest of sealing."""

    start = models.BigIntegerField(primary_key=True)  # the first leaf's index
    entries = IdsField()
    hashes = models.BinaryField()
    tags = models.BinaryField()
    earliest = models.BigIntegerField()  # the ids' milliseconds, by which an entry's batch is found
    latest = models.BigIntegerField()


class Node(models.Model):
    """The hash of a large perfect subtree."""

    pk = models.CompositePrimaryKey("level", "index")
    level = models.SmallIntegerField()
    index = models.BigIntegerField()
    hash = models.BinaryField()


class Head(models.Model):
    """The one row with the latest checkpoint."""

    id = models.BooleanField(primary_key=True, default=True)
    note = models.TextField()
    frontier = models.BinaryField(default=b"")
    generation = models.IntegerField(default=1)  # of the signing key
    signed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.CheckConstraint(name="one_head", condition=Q(id=True))]


class Verdict(models.Model):
    """The one row with the last result of verification, and how far the current background pass has come."""

    id = models.BooleanField(primary_key=True, default=True)
    passed_at = models.DateTimeField(null=True)
    passed_size = models.BigIntegerField(default=0)
    problem = models.TextField(default="")
    failed_at = models.DateTimeField(null=True)
    told = models.BooleanField(default=True)  # whether admins have heard of the problem
    next_leaf = models.BigIntegerField(default=0)
    next_id = models.UUIDField(null=True)
    goal = models.BigIntegerField(null=True)  # the log's size when the pass began
    sent = models.TextField(default="")  # the last checkpoint given to the outbox

    class Meta:
        constraints = [models.CheckConstraint(name="one_verdict", condition=Q(id=True))]
