from django.conf import settings
from django.contrib.auth.models import Group
from django.core.validators import MaxValueValidator
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from opsconsole.legalops.deadlines import LEAD_DAYS, Terms
from opsconsole.legalops.periods import read_period, read_renewal
from opsconsole.store.cache import remembered


class Contract(models.Model):
    """What the register says for certain. Deadlines depend on the day, so they are computed and never stored."""

    number = models.CharField(_("number"), max_length=255, unique=True)
    title = models.TextField(_("title"), blank=True)
    counterparty = models.TextField(_("counterparty"), blank=True)
    group = models.ForeignKey(Group, models.PROTECT, null=True, blank=True, related_name="+", verbose_name=_("group"))
    start_date = models.DateField(_("start date"), null=True, blank=True)
    end_date = models.DateField(_("end of the first term"), null=True, blank=True)
    open_ended = models.BooleanField(_("open-ended"), default=False)
    renewal_term = models.CharField(_("renewal term"), max_length=50, blank=True)
    max_renewals = models.PositiveSmallIntegerField(_("most renewals"), null=True, blank=True)
    notice_period = models.CharField(_("notice period"), max_length=50, blank=True)
    notice_opens = models.CharField(_("notice opens"), max_length=50, blank=True)
    receipt_days = models.PositiveSmallIntegerField(_("business days for receipt"), default=0)
    calendar = models.CharField(_("calendar"), max_length=50, blank=True)
    notice_email = models.EmailField(_("address for notices"), blank=True)
    unread = models.JSONField(default=dict, blank=True)  # register field, to why its cell could not be read

    class Meta:
        verbose_name = _("contract")
        verbose_name_plural = _("contracts")
        constraints = [
            models.CheckConstraint(name="contract_has_number", condition=~Q(number="")),
            models.CheckConstraint(name="open_ended_has_no_end", condition=Q(open_ended=False) | Q(end_date=None)),
        ]

    def __str__(self) -> str:
        return self.number

    @property
    def terms(self) -> Terms:
        return Terms(
            start=self.start_date,
            end=self.end_date,
            open_ended=self.open_ended,
            renewal=read_renewal(self.renewal_term) if self.renewal_term else None,
            max_renewals=self.max_renewals,
            notice=read_period(self.notice_period) if self.notice_period else None,
            notice_opens=read_period(self.notice_opens) if self.notice_opens else None,
            receipt_days=self.receipt_days,
            calendar=self.calendar,
            unread=tuple(self.unread[name] for name in sorted(self.unread)),
        )


class Clause(models.Model):
    FROM_REGISTER = 1  # the position of the register's one clause

    contract = models.ForeignKey(Contract, models.CASCADE, related_name="clauses", db_index=False)
    position = models.PositiveSmallIntegerField(_("position"), default=FROM_REGISTER)
    text = models.TextField(_("text"))

    class Meta:
        verbose_name = _("clause")
        verbose_name_plural = _("clauses")
        ordering = ["position"]
        constraints = [models.UniqueConstraint(name="one_clause_per_position", fields=["contract", "position"])]

    def __str__(self) -> str:
        return self.text[:60]


class Task(models.Model):
    class Kind(models.TextChoices):
        RENEWAL = "renewal", _("Renewal")
        OTHER = "other", _("Other")

    class State(models.TextChoices):
        DRAFT = "draft", _("Personal draft")
        OPEN = "open", _("Open")
        MANUAL_REVIEW = "manual_review", _("Manual review")
        CANCELLED = "cancelled", _("Cancelled")

    number = models.BigAutoField(_("number"), primary_key=True)
    operation = models.UUIDField(_("operation"), unique=True)
    contract = models.ForeignKey(Contract, models.PROTECT, related_name="tasks", verbose_name=_("contract"))
    kind = models.CharField(_("kind"), max_length=20, choices=Kind)
    title = models.CharField(_("title"), max_length=200)
    term_end = models.DateField(_("term end"), null=True, blank=True)
    notice_deadline = models.DateField(_("last day for notice"), null=True, blank=True)
    send_by = models.DateField(_("send by"), null=True, blank=True)
    due_date = models.DateField(_("due date"), null=True, blank=True)
    source = models.CharField(_("source"), max_length=200, blank=True)
    excerpt = models.TextField(_("excerpt"), blank=True)
    note = models.TextField(_("note by an agent, not approved"), blank=True)
    state = models.CharField(_("state"), max_length=20, choices=State)
    notification_pending = models.BooleanField(_("notification pending"), default=False)
    created_at = models.DateTimeField(_("created"), db_default=Now())

    class Meta:
        verbose_name = _("task")
        verbose_name_plural = _("tasks")
        constraints = [
            models.CheckConstraint(
                name="renewal_task_has_dates",
                condition=~Q(kind="renewal") | Q(term_end__isnull=False, due_date__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.number}: {self.title}"

    @property
    def assignment(self) -> "Assignment | None":
        return next((each for each in self.assignments.all() if each.withdrawn_at is None), None)


class Assignment(models.Model):
    """Whose task it is: a group's, or as a draft one user's. A withdrawn assignment stays as history."""

    task = models.ForeignKey(Task, models.PROTECT, related_name="assignments")
    group = models.ForeignKey(Group, models.PROTECT, null=True, blank=True, related_name="+", verbose_name=_("group"))
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+", verbose_name=_("user")
    )
    assigned_at = models.DateTimeField(_("assigned"), db_default=Now())
    withdrawn_at = models.DateTimeField(_("withdrawn"), null=True, blank=True)

    class Meta:
        verbose_name = _("assignment")
        verbose_name_plural = _("assignments")
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(name="assigned_to_group_or_user", condition=Q(group=None) ^ Q(user=None)),
            models.UniqueConstraint(name="one_current_assignment", fields=["task"], condition=Q(withdrawn_at=None)),
        ]

    def __str__(self) -> str:
        return str(self.group or self.user)


class Settings(models.Model):
    class FailedNotification(models.TextChoices):
        ASK = "ask", _("Keep the task and ask a person")
        WITHDRAW = "withdraw", _("Withdraw the assignment for manual review")
        CANCEL = "cancel", _("Mark the task cancelled")

    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    task_lead_days = models.PositiveSmallIntegerField(
        _("days between a task and its deadline"), default=LEAD_DAYS, validators=[MaxValueValidator(365)]
    )
    failed_notification = models.CharField(
        _("when a task's notification fails for good"),
        max_length=20,
        choices=FailedNotification,
        default=FailedNotification.ASK,
    )

    class Meta:
        verbose_name = _("legal operations settings")
        verbose_name_plural = _("legal operations settings")
        constraints = [models.CheckConstraint(name="one_row_of_legalops_settings", condition=Q(id=1))]

    def __str__(self) -> str:
        return str(_("Legal operations settings"))


@remembered
def current_settings() -> Settings:
    return Settings.objects.first() or Settings()
