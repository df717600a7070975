import hashlib
import json

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from outbox.models import DAY, Destination, between, name_validator

MOST_PAGE_ROWS = 1000  # a page is stored by the thread that settles every other call too


class Connector(models.Model):
    """A paged HTTP source of rows."""

    class DateOrder(models.TextChoices):
        DMY = "dmy", _("Day first")
        MDY = "mdy", _("Month first")

    name = models.CharField(_("name"), primary_key=True, max_length=64, validators=[name_validator])
    destination = models.ForeignKey(Destination, models.PROTECT, related_name="+", verbose_name=_("destination"))
    path = models.CharField(_("path"), max_length=1000)
    partitions = ArrayField(
        models.CharField(max_length=100), size=1000, default=list, blank=True, verbose_name=_("partitions")
    )
    page_size = models.IntegerField(_("rows on a page"), default=50, validators=between(1, MOST_PAGE_ROWS))
    first_page = models.IntegerField(_("number of the first page"), default=0, validators=between(0, 1))
    max_pages = models.IntegerField(_("most pages in a partition"), default=4000, validators=between(1, 20_000))
    items = models.CharField(_("key of the rows"), max_length=200, default="items", blank=True)
    total = models.CharField(_("key of the row count"), max_length=200, default="total", blank=True)
    next = models.CharField(_("key of the next cursor or link"), max_length=200, blank=True)
    quota_calls = models.IntegerField(_("calls in the quota"), default=8, validators=between(1, 100_000))
    quota_seconds = models.FloatField(_("seconds of the quota"), default=60, validators=between(0.01, DAY))
    retries = models.IntegerField(_("retries for a page"), default=5, validators=between(0, 100))
    every_minutes = models.IntegerField(_("minutes between runs"), default=0, validators=between(0, 525_600))
    allow_empty = models.BooleanField(_("a partition may lose all its rows"), default=False)
    sink = models.CharField(_("rows are"), max_length=64, default="contracts")
    columns = models.JSONField(_("columns"), default=dict, blank=True)
    date_order = models.CharField(_("date order"), max_length=3, choices=DateOrder, blank=True)
    group = models.CharField(_("group of the rows that name none"), max_length=150, blank=True)

    class Meta:
        verbose_name = _("connector")
        verbose_name_plural = _("connectors")

    def __str__(self) -> str:
        return self.name

    @property
    def numbered(self) -> bool:
        """Whether pages are fetched by number. Otherwise each page says where the next one is."""
        return "{page}" in self.path

    @property
    def signature(self) -> str:
        """A digest of the settings that decide a page's rows. If it changes, a sync starts afresh."""
        paging = [self.path, self.partitions, self.page_size, self.first_page, self.items, self.total, self.next]
        whole = [self.destination_id, *paging, self.sink, self.columns]
        return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()


class Sync(models.Model):
    """One reading of the whole source, in as many runs as it takes."""

    class State(models.TextChoices):
        RUNNING = "running", _("Running")
        INCOMPLETE = "incomplete", _("Incomplete")
        COMPLETE = "complete", _("Complete")

    connector = models.ForeignKey(Connector, models.PROTECT, related_name="syncs")
    signature = models.TextField()
    state = models.TextField(choices=State, default=State.INCOMPLETE)
    runs = models.IntegerField(default=0)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    message = models.UUIDField(null=True)  # there is one, so a sync has one call in flight at most
    flagged = models.BooleanField(default=False)  # admins have been told in this run
    learned = models.JSONField(default=dict)  # by the sink, from the pages so far

    class Meta:
        constraints = [
            models.UniqueConstraint(name="sync_one_running", fields=["connector"], condition=Q(state="running"))
        ]


class Partition(models.Model):
    sync = models.ForeignKey(Sync, models.CASCADE, related_name="partitions")
    name = models.TextField()
    expected = models.IntegerField(null=True)  # rows, as the source counts them
    problem = models.TextField(blank=True)  # why its pages cannot be trusted to be all, so that it is read anew


class Page(models.Model):
    """The checkpoint. It turns to done in the transaction that stores its rows."""

    class State(models.TextChoices):
        PENDING = "pending"
        DONE = "done"
        FAILED = "failed"

    partition = models.ForeignKey(Partition, models.CASCADE, related_name="pages", db_index=False)
    number = models.IntegerField()  # from 0
    position = models.TextField(blank=True)  # its path, if the page before gave it
    state = models.TextField(choices=State, default=State.PENDING)
    due_at = models.DateTimeField(null=True)  # of a retry
    failures = models.IntegerField(default=0)  # in this run
    lost = models.IntegerField(default=0)  # calls whose worker died, in this run
    rows = models.IntegerField(default=0)
    problem = models.TextField(blank=True)
    unreadable = models.BooleanField(default=False)  # it arrived, and the sink refused it

    class Meta:
        constraints = [models.UniqueConstraint(name="page_once", fields=["partition", "number"])]
        indexes = [models.Index(name="page_pending", fields=["partition", "number"], condition=Q(state="pending"))]


class Call(models.Model):
    """One request to a source. It is stored before it is sent, so that a killed worker's counts too."""

    partition = models.ForeignKey(Partition, models.CASCADE, related_name="calls")
    number = models.IntegerField()  # of the page
    destination = models.TextField()
    message = models.UUIDField(null=True, unique=True)  # until it is settled
    ended_at = models.DateTimeField()  # until it is settled, the latest that it can end

    class Meta:
        indexes = [models.Index(name="call_recent", fields=["destination", "ended_at"])]


class Sighting(models.Model):
    """Keyed hashes of a stored row, to know it again on another page of the same sync."""

    partition = models.ForeignKey(Partition, models.CASCADE, related_name="+")
    key = models.TextField(db_index=True)
    cells = models.JSONField()
