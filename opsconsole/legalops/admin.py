from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import linebreaksbr
from django.utils.formats import localize
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.decorators import display

from opsconsole.legalops.deadlines import Deadline, Status, arithmetic, deadline
from opsconsole.legalops.models import Assignment, Contract, Settings, Task, current_settings
from opsconsole.legalops.settings_form import SettingsForm
from opsconsole.people.admin_access import ReadOnlyAdmin, user_of
from opsconsole.people.languages import calendar_day, translated
from opsconsole.people.models import User
from opsconsole.people.notifications import operation_url
from opsconsole.store import cache
from opsconsole.store.change import Change
from opsconsole.store.searching import loosely

STATUSES = {
    Status.OPEN: (_("Open"), "success"),
    Status.URGENT: (_("Urgent"), "warning"),
    Status.MISSED: (_("Missed"), "danger"),
    Status.EXPIRED: (_("Expired"), ""),
    Status.OPEN_ENDED: (_("Open-ended"), ""),
    Status.NEEDS_REVIEW: (_("Needs review"), "info"),
}


def dates_of(contract: Contract) -> Deadline:
    return deadline(contract.terms, calendar_day(), current_settings().task_lead_days)


@admin.register(Contract)
class ContractAdmin(ReadOnlyAdmin):
    list_display = ["number", "title", "counterparty", "group", "status", "notice_deadline"]
    list_select_related = ["group"]
    search_fields = loosely("number", "title", "counterparty")
    ordering = ["number"]
    fieldsets = [
        (None, {"fields": ["number", "title", "counterparty", "group", "clause"]}),
        (_("Deadline"), {"fields": ["status_in_words", "notice_deadline", "send_by", "task_due", "working"]}),
        (_("Term"), {"fields": ["start_date", "end_date", "open_ended", "renewal_term", "max_renewals"]}),
        (_("Notice"), {"fields": ["notice_period", "notice_opens", "receipt_days", "calendar", "notice_email"]}),
    ]

    def may_read(self, user: User) -> bool:
        return True

    def get_queryset(self, request: HttpRequest) -> QuerySet[Contract]:
        cache.refresh()
        user, contracts = user_of(request), super().get_queryset(request)
        return contracts if user.reads_everything else contracts.filter(group__name__in=user.sees)

    @display(description=_("status"), label={status: colour for status, (_name, colour) in STATUSES.items()})
    def status(self, contract: Contract) -> tuple[Status, Any]:
        status = dates_of(contract).status
        return status, STATUSES[status][0]

    @display(description=_("status"))
    def status_in_words(self, contract: Contract) -> Any:
        return self.status(contract)[1]

    @display(description=_("last day for notice"))
    def notice_deadline(self, contract: Contract) -> Any:
        return localize(dates_of(contract).notice_deadline or "-")

    @display(description=_("send by"))
    def send_by(self, contract: Contract) -> Any:
        return localize(dates_of(contract).send_by or "-")

    @display(description=_("task due"))
    def task_due(self, contract: Contract) -> Any:
        return localize(dates_of(contract).task_due or "-")

    @display(description=_("why"))
    def working(self, contract: Contract) -> str:
        return linebreaksbr(translated(arithmetic(contract.terms, dates_of(contract))))

    @display(description=_("clause"))
    def clause(self, contract: Contract) -> str:
        return linebreaksbr("\n\n".join(clause.text for clause in contract.clauses.all()) or "-")


@admin.register(Task)
class TaskAdmin(ReadOnlyAdmin):
    list_display = ["number", "title", "contract", "assigned_to", "due_date", "state", "notification_pending"]
    list_display_links = ["number", "title"]
    list_filter = ["state", "kind", "notification_pending"]
    list_select_related = ["contract"]
    search_fields = loosely("title", "contract__number")
    ordering = ["-number"]
    fieldsets = [
        (None, {"fields": ["title", "contract", "kind", "state", "assigned_to", "notification_pending", "note"]}),
        (_("Dates"), {"fields": ["due_date", "send_by", "notice_deadline", "term_end"]}),
        (_("Origin"), {"fields": ["source", "excerpt", "created_at", "operation_link"]}),
    ]

    def may_read(self, user: User) -> bool:
        return True

    def get_queryset(self, request: HttpRequest) -> QuerySet[Task]:
        user = user_of(request)
        tasks = super().get_queryset(request).prefetch_related("assignments__group", "assignments__user")
        if user.reads_everything:
            return tasks
        of_a_group = Q(group__name__in=user.sees) | Q(group__isnull=False, task__contract__group__name__in=user.sees)
        return tasks.filter(Exists(Assignment.objects.filter(of_a_group | Q(user=user), task=OuterRef("pk"))))

    @display(description=_("assigned to"))
    def assigned_to(self, task: Task) -> str:
        return str(task.assignment or "-")

    @display(description=_("operation"))
    def operation_link(self, task: Task) -> str:
        return format_html('<a class="text-link" href="{}">{}</a>', operation_url(task.operation), task.operation)


@admin.register(Settings)
class SettingsAdmin(ReadOnlyAdmin):
    form = SettingsForm

    def may_write(self, user: User) -> bool:
        return user.is_admin

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Settings:
        return Settings.objects.first() or Settings()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:legalops_settings_change", Settings().pk)

    def save_model(self, request: HttpRequest, obj: Settings, form: Any, change: bool) -> None:
        with Change() as unit:
            form.commit(unit, user_of(request).actor)
