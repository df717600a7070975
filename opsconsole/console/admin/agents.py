from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _

from opsconsole.configuration.forms.agents import AgentForm
from opsconsole.operations import agents
from opsconsole.operations.models import Agent, Token
from opsconsole.people.admin_permissions import user_of
from opsconsole.people.section_admin import ConfigurationAdmin
from opsconsole.store import cache
from opsconsole.type_aliases import Context

from .. import agent_snippets


@admin.register(Agent)
class AgentAdmin(ConfigurationAdmin):
    purpose = _("An agent is a program that proposes operations on a user's behalf.")
    form = AgentForm
    list_display = ["name", "sponsor", "its_tools", "its_groups", "is_active"]
    search_fields = ["name"]
    fieldsets = [
        (None, {"fields": ["name", "is_active", "sponsor", "rate_per_minute"]}),
        (_("Authority"), {"fields": ["tools", "groups", "acts_for"]}),
    ]
    change_form_outer_after_template = "configuration/tokens.html"  # type: ignore[assignment]
    prefetch = ("groups",)
    own_forms = {
        "issue_token": "<int:agent_id>/tokens/",
        "revoke_token": "<int:agent_id>/tokens/<int:token_id>/revoke/",
    }

    def context_of(self, row: Agent) -> Context:
        cache.refresh()
        return {"snippets": agent_snippets.snippets(row)}

    def issue_token(self, request: HttpRequest, agent_id: int) -> HttpResponse:
        """Issue a token and show it in this response. A redirect would have to store it in the session."""
        agent = get_object_or_404(Agent, pk=agent_id)
        token = agents.issue_token(agent, user_of(request).actor)
        context = {"title": _("New token"), "original": agent, "token": token}
        context["snippets"] = agent_snippets.snippets(agent, token)
        return self.show(request, "configuration/new_token.html", context)

    def revoke_token(self, request: HttpRequest, agent_id: int, token_id: int) -> HttpResponse:
        token = get_object_or_404(Token, pk=token_id, agent=agent_id)
        agents.revoke_token(token, user_of(request).actor)
        messages.success(request, _("The token %s no longer works.") % token)
        return redirect("admin:operations_agent_change", agent_id)

    @admin.display(description=_("tools"))
    def its_tools(self, agent: Agent) -> str:
        return ", ".join(agent.tools) or "-"

    @admin.display(description=_("groups"))
    def its_groups(self, agent: Agent) -> str:
        return ", ".join(sorted(group.name for group in agent.groups.all())) or "-"
