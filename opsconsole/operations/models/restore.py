from django.contrib.postgres.fields import ArrayField
from django.db import models

from opsconsole.store.fields import new_id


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
