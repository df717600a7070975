from uuid import uuid4

from django.db import models


class Key(models.Model):
    value = models.TextField(primary_key=True)
    digest = models.TextField()
    operation = models.UUIDField(default=uuid4)


class Operation(models.Model):
    id = models.UUIDField(primary_key=True)
    arguments = models.JSONField()
    done = models.BooleanField()


class Task(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    operation = models.ForeignKey(Operation, models.PROTECT)
    title = models.TextField()


class Entry(models.Model):
    operation = models.ForeignKey(Operation, models.PROTECT)
    action = models.TextField()
    details = models.JSONField()


class Event(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    body = models.JSONField()
    sent = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(name="event_unsent", fields=["id"], condition=models.Q(sent=False))]
