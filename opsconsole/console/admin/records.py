"""The records, to read only. They grow without bound, so nothing here counts them or sorts without an index."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.paginator import InfinitePaginator
from unfold.views import ChangeList

from audit import masking
from audit.models import Entry
from opsconsole.operations import idempotency
from opsconsole.operations.models import Key, Operation
from opsconsole.people.admin_permissions import ReadOnlyAdmin
from opsconsole.people.languages import translated
from opsconsole.type_aliases import Context
from outbox.models import Attempt, Message

from .. import formatting
from ..audit import detail_labels, timeline
from ..labels import HOLDS, TOPICS
from ..masked_view import Veil, veiled_payload
from ..templatetags.console import instant, masked
from ..views import audit


class Records(ChangeList):
    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Model]) -> list[Any]:
        """Django would sort by any column that the address names, whatever `sortable_by` says."""
        return ["-id"]


class RecordAdmin(ReadOnlyAdmin):
    operation_column: str
    ordering = ("-id",)
    sortable_by = ()
    paginator = InfinitePaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50
    search_fields = ("id",)
    search_help_text = _("An operation's id")

    def get_changelist(self, request: HttpRequest, **kwargs: object) -> type[Records]:
        return Records

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Model], term: str
    ) -> tuple[QuerySet[Model], bool]:
        try:
            return queryset.filter(**{self.operation_column: UUID(term.strip())}) if term else queryset, False
        except ValueError:
            return queryset.none(), False

    @admin.display(description=_("operation"))
    def operation_link(self, row: Model) -> str:
        if not (id := getattr(row, self.operation_column)):
            return "-"
        return format_html('<a class="oc-link" href="{}">…{}</a>', reverse("operation", args=[id]), id.hex[-8:])

    @admin.display(description=_("content"))
    def content(self, row: Message | Attempt) -> str:
        return formatting.outline(veiled_payload(row.payload))


@admin.register(Entry)
class EntryAdmin(RecordAdmin):
    operation_column = "operation"
    fields = ("time", "event", "action", "outcome", "actor", "operation_link", "position", "transaction", "facts")
    change_form_outer_before_template = "console/parts/reveal_entry.html"  # type: ignore[assignment]

    def changelist_view(self, request: HttpRequest, extra_context: Context | None = None) -> HttpResponse:
        return audit.page(request)

    def context_of(self, row: Entry) -> Context:
        is_masked = masking.is_masked(row) or timeline.event_of(row).masked_since
        return {"reveal_url": reverse("reveal_entry", args=[row.id])} if is_masked else {}

    @admin.display(description=_("time"))
    def time(self, entry: Entry) -> str:
        return instant(entry.at)

    @admin.display(description=_("event"))
    def event(self, entry: Entry) -> str:
        return formatting.visible(timeline.event_of(entry).sign.label)

    @admin.display(description=_("details"))
    def facts(self, entry: Entry) -> str:
        return timeline.event_of(entry).outline if entry.details else str(_("(erased)"))


@admin.register(Key)
class KeyAdmin(RecordAdmin):
    operation_column = "operation_id"
    list_display = ("__str__", "kind", "operation_link", "state", "agent", "user", "created_at", "expires")
    list_select_related = ("operation", "agent", "user")
    list_filter = ("kind",)
    fields = (
        *("kind", "digest", "generation", "fingerprint", "operation_link", "state", "result", "agent", "user"),
        *("created_at", "expires"),
    )

    @admin.display(description=_("state"))
    def state(self, key: Key) -> str:
        return key.operation.get_state_display()

    @admin.display(description=_("result"))
    def result(self, key: Key) -> str:
        return formatting.outline(Veil(key.operation).over(key.operation.result), detail_labels.RESULT)

    @admin.display(description=_("expires"))
    def expires(self, key: Key) -> str:
        return instant(end) if (end := idempotency.expires_at(key)) else str(_("No end set"))


class OutboxAdmin(RecordAdmin):
    @admin.display(description=_("topic"))
    def kind(self, row: Message | Attempt) -> str:
        return str(TOPICS.get(row.topic) or formatting.label_of(row.topic))


@admin.register(Message)
class MessageAdmin(OutboxAdmin):
    purpose = _("A message is here only while it waits to be sent.")
    operation_column = "subject"
    list_display = ("created_at", "kind", "destination", "operation_link", "due_at", "waits_for", "tries", "dead_at")
    fields = (*list_display, "problem", "content")

    @admin.display(description=_("waiting for"))
    def waits_for(self, message: Message) -> str:
        return str(HOLDS.get(message.held) or formatting.label_of(message.held) or "-")

    @admin.display(description=_("error"))
    def problem(self, message: Message) -> str:
        return formatting.visible(masked(message.error)) if message.error else "-"


@admin.register(Attempt)
class AttemptAdmin(OutboxAdmin):
    operation_column = "subject"
    list_display = ("started_at", "kind", "destination", "operation_link", "number", "outcome", "saw", "late")
    list_filter = ("outcome",)
    fields = (*list_display, "ended_at", "sent", "content", "answer")

    @admin.display(description=_("summary"))
    def saw(self, attempt: Attempt) -> str:
        return formatting.visible(masked(translated(attempt.summary)))

    @admin.display(description=_("sent"))
    def sent(self, attempt: Attempt) -> str:
        return formatting.visible(timeline.request_in_words(attempt.request))

    @admin.display(description=_("reply"))
    def answer(self, attempt: Attempt) -> str:
        operation = Operation.objects.filter(pk=attempt.subject).first() if attempt.subject else None
        return formatting.reply(Veil(operation).reply(attempt.reply) if operation else masked(attempt.reply))
