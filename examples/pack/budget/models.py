from django.db import models


class Reservation(models.Model):
    operation = models.UUIDField(primary_key=True)
    order = models.CharField(max_length=20)
    amount = models.DecimalField(max_digits=9, decimal_places=2)
    released = models.BooleanField(default=False)
