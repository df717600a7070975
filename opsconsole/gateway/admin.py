from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST
from unfold.decorators import display

from opsconsole.operations import agents
from opsconsole.operations.models import Agent, Token
from opsconsole.people.admin_access import user_of
from opsconsole.people.configuring_admin import ConfigurationAdmin
from opsconsole.store import cache
from outbox.models import Destination

from . import policy_admin, server_admin, set_up  # noqa: F401 - the first two register their pages
from .agent_form import AgentForm
from .destination_form import DestinationForm
from .models import Declaration
from .tool_form import ToolForm


@admin.register(Agent)
class AgentAdmin(ConfigurationAdmin):
    purpose = _("An agent is a program that proposes operations on a user's behalf.")
    form = AgentForm
    list_display = ["name", "sponsor", "its_tools", "its_groups", "is_active"]
    list_select_related = ["sponsor"]
    search_fields = ["name"]
    ordering = ["name"]
    fieldsets = [
        (None, {"fields": ["name", "is_active", "sponsor", "rate_per_minute"]}),
        (_("Authority"), {"fields": ["tools", "groups", "acts_for"]}),
    ]
    change_form_outer_after_template = "configuration/tokens.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        return super().get_queryset(request).prefetch_related("groups")

    def get_urls(self) -> list[URLPattern]:
        issue, revoke = (self.admin_site.admin_view(require_POST(view)) for view in (self.issue, self.revoke))
        return [
            path("<int:agent_id>/tokens/", issue, name="issue_token"),
            path("<int:agent_id>/tokens/<int:token_id>/revoke/", revoke, name="revoke_token"),
            *super().get_urls(),
        ]

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if agent := context["original"]:
            cache.refresh()
            context["snippets"] = set_up.snippets(agent)
        return super().render_change_form(request, context, *args, **kwargs)

    def issue(self, request: HttpRequest, agent_id: int) -> HttpResponse:
        """The token is in this answer alone: a redirect would have to keep it in a cookie or a session."""
        if not self.has_change_permission(request):
            raise PermissionDenied
        agent = get_object_or_404(Agent, pk=agent_id)
        token = agents.issue_token(agent, user_of(request).actor)
        context = {"title": _("New token"), "opts": self.opts, "original": agent, "token": token}
        context["snippets"] = set_up.snippets(agent, token)
        return TemplateResponse(
            request, "configuration/new_token.html", self.admin_site.each_context(request) | context
        )

    def revoke(self, request: HttpRequest, agent_id: int, token_id: int) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        token = get_object_or_404(Token, pk=token_id, agent=agent_id)
        agents.revoke_token(token, user_of(request).actor)
        messages.success(request, _("The token %s no longer works.") % token)
        return redirect("admin:operations_agent_change", agent_id)

    @display(description=_("tools"))
    def its_tools(self, agent: Agent) -> str:
        return ", ".join(agent.tools) or "-"

    @display(description=_("groups"))
    def its_groups(self, agent: Agent) -> str:
        return ", ".join(sorted(group.name for group in agent.groups.all())) or "-"


@admin.register(Destination)
class DestinationAdmin(ConfigurationAdmin):
    purpose = _("A destination is another system that approved operations are sent to.")
    form = DestinationForm
    list_display = ["name", "url", "credential_in_use", "allow_private"]
    search_fields = ["name", "url"]
    ordering = ["name"]
    readonly_fields = ["credential_in_use"]
    fieldsets = [
        (None, {"fields": ["name", "url", "allow_private"]}),
        (
            _("Credential"),
            {"fields": ["credential_in_use", "credential_header", "credential_env", "credential", "forget_credential"]},
        ),
        (
            _("Calls"),
            {"fields": ["timeout_seconds", "settle_seconds", "max_attempts", "backoff_seconds", "concurrency"]},
        ),
        (_("Replies"), {"fields": ["applied_when", "refused_when", "retry_when"]}),
        (_("Breaker"), {"fields": ["breaker_failures", "breaker_reset_seconds", "health_path"]}),
    ]

    @display(description=_("credential in use"))
    def credential_in_use(self, destination: Destination) -> Any:
        if destination.credential_env:
            return _("From %s") % destination.credential_env
        return _("Stored, encrypted") if destination.encrypted_credential else _("Not set")


@admin.register(Declaration)
class ToolAdmin(ConfigurationAdmin):
    purpose = _("A tool is an action in another system that agents may propose.")
    form = ToolForm
    list_display = ["name", "description", "risk", "approver_group", "version", "is_active", "is_held"]
    list_select_related = ["approver_group"]
    search_fields = ["name", "description"]
    ordering = ["name"]
    readonly_fields = ["version"]
    fieldsets = [
        (None, {"fields": ["name", "description", "is_active", "version"]}),
        (_("Approval"), {"fields": ["risk", "approver_group", "approvals", "title", "subject"]}),
        (_("Duplicates"), {"fields": ["business_key", "lookalike_key", "repeatable"]}),
        (_("Definition"), {"fields": ["schema", "steps", "errors_have_no_effect"]}),
    ]

    @display(description=_("held"))
    def is_held(self, tool: Declaration) -> Any:
        return _("Held") if tool.held else "-"
