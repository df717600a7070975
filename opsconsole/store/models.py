from django.db import models


class Revision(models.Model):
    """One row. Triggers give it a new stamp whenever a table that `cache` remembers is written."""

    id = models.BooleanField(primary_key=True, default=True)
    stamp = models.UUIDField()
    secret_check = models.TextField(db_default="")

    class Meta:
        constraints = [models.CheckConstraint(name="revision_one_row", condition=models.Q(id=True))]
