from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from opsconsole.configuration.forms.policy import CapForm, RuleForm
from opsconsole.operations.models import Cap, Rule
from opsconsole.operations.policy import rules
from opsconsole.people.section_admin import ConfigurationAdmin
from opsconsole.type_aliases import Label


class PolicyAdmin(ConfigurationAdmin):
    search_fields = ["name"]

    @admin.display(description=_("tools"))
    def its_tools(self, row: Rule | Cap) -> Label:
        return ", ".join(row.tools) or _("All")


@admin.register(Rule)
class RuleAdmin(PolicyAdmin):
    purpose = _("A rule raises a proposal's risk, adds approvers or denies it: for an amount over a limit, say.")
    form = RuleForm
    list_display = ["name", "its_tools", "its_agents", "in_words", "is_active"]
    fieldsets = [
        (None, {"fields": ["name", "is_active"]}),
        (_("When"), {"fields": ["tools", "agents", "conditions", "currency"]}),
        (_("What happens"), {"fields": ["then", "approvals", "approver_group", "stage"]}),
    ]
    prefetch = ("approver_group", "agents")

    def get_fieldsets(self, request: HttpRequest, obj: Model | None = None) -> Any:
        if self.has_change_permission(request):
            return self.fieldsets
        return [(None, {"fields": [*self.list_display, "approver_group"]})]

    @admin.display(description=_("agents"))
    def its_agents(self, rule: Rule) -> Label:
        return ", ".join(sorted(agent.name for agent in rule.agents.all())) or _("All")

    @admin.display(description=_("what it says"))
    def in_words(self, rule: Rule) -> str:
        return rules.in_words(rules.ruling_of(rule))


@admin.register(Cap)
class CapAdmin(PolicyAdmin):
    purpose = _("A cap limits what an agent does unasked in a day. The rest goes to a person.")
    form = CapForm
    list_display = ["name", "agent", "its_tools", "sum_of", "limit", "currency", "is_active"]
    fieldsets = [(None, {"fields": ["name", "is_active", "agent", "tools", "sum_of", "limit", "currency"]})]
