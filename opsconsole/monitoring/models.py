from django.db import models


class Total(models.Model):
    """One number that every process adds to."""

    series = models.TextField(primary_key=True)
    value = models.FloatField()
