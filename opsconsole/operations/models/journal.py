from django.contrib.postgres.fields import ArrayField
from django.db import models

from opsconsole.store.fields import new_id


class Segment(models.Model):
    """The expected length of a journal file. A longer file shows that the database has lost commits."""

    id = models.UUIDField(primary_key=True)
    length = models.BigIntegerField()


class Forgotten(models.Model):
    """A journal record of something that the database lost in a restore or failover."""

    class Kind(models.TextChoices):
        SENT = "sent"  # the operation that had this key called a receiver
        UNDONE = "undone"  # it called one to undo a step
        CANCELLED = "cancelled"  # it was cancelled without effect
        REJECTED = "rejected"
        STOPPED = "stopped"  # it was cancelled when it may have had an effect
        ABANDONED = "abandoned"
        SNAPSHOT = "snapshot"  # access, rules or pauses changed; this one has no key

    pk = models.CompositePrimaryKey("key", "kind", "calls")
    key = models.TextField()  # the digest of an idempotency record, or an operation's id
    kind = models.TextField(choices=Kind)
    calls = models.TextField()  # an HMAC that is equal for operations which make equal calls under equal step keys
    at = models.DateTimeField()
    until = models.DateTimeField(null=True)


class Restore(models.Model):
    """The database went back in time, to `backed_up_at`. Restore mode lasts until `ended_at`."""

    id = models.UUIDField(primary_key=True, default=new_id)
    backed_up_at = models.DateTimeField()
    restored_at = models.DateTimeField()
    with_journal = models.BooleanField()
    noticed = models.BooleanField(db_default=False)  # by the console itself, as after a failover
    incomplete = ArrayField(models.TextField(), db_default=[])  # rules and caps that could not be put back whole
    erasures = models.IntegerField(default=0)  # this and the next count what was replayed
    revocations = models.IntegerField(default=0)
    ended_at = models.DateTimeField(null=True)
