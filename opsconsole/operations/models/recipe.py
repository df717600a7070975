from django.contrib.postgres.fields import ArrayField
from django.db import models

from .key import Key


class Recipe(models.Model):
    """One way in which a tool has told its calls apart: the kind of key, and the arguments that it is made of."""

    id = models.BigAutoField(primary_key=True)
    tool = models.TextField()
    kind = models.TextField(choices=Key.Kind)
    names = ArrayField(models.TextField())  # none means all the arguments
    reached = models.UUIDField(null=True)  # the last of the earlier operations to have been given its key
    ready = models.BooleanField(default=False)  # all of them have

    class Meta:
        constraints = [models.UniqueConstraint(name="recipe_known_once", fields=["tool", "kind", "names"])]
