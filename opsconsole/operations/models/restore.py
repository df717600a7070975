from django.db import models

from opsconsole.store.fields import new_id


class Restore(models.Model):
    """The installation came back from a backup. It is in recovery until `ended_at`."""

    id = models.UUIDField(primary_key=True, default=new_id)
    backed_up_at = models.DateTimeField()
    restored_at = models.DateTimeField()
    with_journal = models.BooleanField()
    erasures = models.IntegerField(default=0)  # these two were replayed
    revocations = models.IntegerField(default=0)
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"restore of {self.restored_at:%Y-%m-%d %H:%M}"
