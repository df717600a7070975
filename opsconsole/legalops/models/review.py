from django.db import models

from .contract import Contract


class Review(models.Model):
    """A contract that an import could not read for certain. Kept once corrected, so that the next import knows."""

    contract = models.OneToOneField(Contract, models.CASCADE, primary_key=True, related_name="review")
    cells = models.JSONField(default=dict)  # what the register said, by field
    corrected = models.JSONField(default=list)  # the fields that a person has set since
    waiting = models.BooleanField(default=True)

    class Meta:
        indexes = [models.Index(name="reviews_waiting", fields=["contract"], condition=models.Q(waiting=True))]

    def __str__(self) -> str:
        return str(self.contract)
