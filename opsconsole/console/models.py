from django.contrib.postgres.fields import ArrayField
from django.db import models


class Figure(models.Model):
    """A count of one day's operations that share the charts' categories and their audience."""

    id = models.BigAutoField(primary_key=True)
    day = models.DateField()
    group = models.TextField(blank=True)
    interested = ArrayField(models.BigIntegerField())
    state = models.TextField()
    wait = models.SmallIntegerField(null=True)  # an index into `dashboard.counts.WAITS`, if decided
    number = models.IntegerField()
    counted_at = models.DateTimeField()
