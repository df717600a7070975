from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from opsconsole.people.admin_permissions import user_of
from opsconsole.people.section_admin import ConfigurationAdmin
from opsconsole.type_aliases import Label
from outbox.models import Message

from . import ledger
from .connector_form import ConnectorForm
from .models import Connector, Sync
from .syncs import SYNCS_KEPT, start


@admin.register(Connector)
class ConnectorAdmin(ConfigurationAdmin):
    purpose = _("A connector fetches records, such as contracts, from another system.")
    form = ConnectorForm
    list_display = ["name", "destination", "every_minutes", "latest_sync"]
    readonly_fields = ["latest_sync"]
    fieldsets = [
        (None, {"fields": ["name", "destination", "path", "partitions", "every_minutes", "latest_sync"]}),
        (_("Pages"), {"fields": ["page_size", "first_page", "max_pages", "items", "total", "next", "allow_empty"]}),
        (_("Quota"), {"fields": ["quota_calls", "quota_seconds", "retries"]}),
        (_("Rows"), {"fields": ["sink", "columns", "date_order", "group"]}),
    ]
    own_pages = {"connector_ledger": "<str:name>/ledger/"}

    @admin.display(description=_("ledger"))
    def latest_sync(self, connector: Connector) -> Label:
        if connector._state.adding:
            return "–"
        sync = connector.syncs.order_by("pk").last()
        words = sync.get_state_display() if sync else _("Never run")
        if sync and sync.flagged and sync.state == Sync.State.RUNNING:
            words = _("Running, with pages missing")
        link = reverse("admin:connector_ledger", args=[connector.pk])
        return format_html('<a class="text-link" href="{}">{}</a>', link, words)

    def connector_ledger(self, request: HttpRequest, name: str) -> HttpResponse:
        connector = get_object_or_404(Connector, pk=name)
        if request.method == "POST":
            start(name, user_of(request).actor, afresh="afresh" in request.POST)
            return redirect(request.path)
        syncs = list(connector.syncs.order_by("-pk")[:SYNCS_KEPT])
        sync = next((each for each in syncs if str(each.pk) == request.GET.get("sync")), syncs[0] if syncs else None)
        lines = ledger.lines(sync) if sync else []
        counts = [line.partition.expected for line in lines if line.partition.expected is not None]
        context = {
            "title": _("Ledger of %s") % name,
            "connector": connector,
            "syncs": syncs,
            "sync": sync,
            "lines": lines,
            "totals": ledger.totals(lines),
            "rows_expected": sum(counts) if len(counts) == len(lines) else None,
            "has_gaps": any(line.failed or line.partition.problem for line in lines),
            "message": sync and sync.message and Message.objects.filter(pk=sync.message).first(),
            "may_run": self.has_change_permission(request),
        }
        return self.show(request, "connectors/ledger.html", context)
