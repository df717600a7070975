from django.contrib.postgres.fields import ArrayField
from django.db import models


class Figure(models.Model):
    """How many of a day's operations are alike in all that the charts tell apart, and in who may see them."""

    id = models.BigAutoField(primary_key=True)
    day = models.DateField()
    group = models.TextField(blank=True)
    interested = ArrayField(models.BigIntegerField())
    state = models.TextField()
    wait = models.SmallIntegerField(null=True)  # a place in `figures.WAITS`, if people have decided
    number = models.IntegerField()
    counted_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.day} {self.state}: {self.number}"
