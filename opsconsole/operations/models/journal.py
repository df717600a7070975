from django.db import models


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
