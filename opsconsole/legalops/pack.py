"""What this pack adds to the console."""

from django.utils.translation import gettext_lazy as _

from opsconsole.console.navigation import Link, Section
from opsconsole.console.urls import Page
from opsconsole.legalops import contract_page, home_panel, outlooks, renewal_agent, upcoming, voiding
from opsconsole.legalops.contract_sink import CONTRACTS
from opsconsole.legalops.copies import COLUMNS, TASKS
from opsconsole.legalops.create_task import CreateTask
from opsconsole.legalops.readers import readers
from opsconsole.legalops.routes import router
from opsconsole.legalops.settings_form import SettingsForm

__all__ = [
    "copies",
    "duties",
    "pages",
    "panels",
    "readers",
    "router",
    "sections",
    "sidebar",
    "sinks",
    "slow_duties",
    "tools",
]

tools = [CreateTask()]
copies = [TASKS, COLUMNS]
sinks = [CONTRACTS]
sections = [SettingsForm]
panels = [home_panel.deadlines]
duties = [voiding.void_outdated, outlooks.refresh_outlooks]
slow_duties = [renewal_agent.propose_renewals]
pages: list[Page] = [
    ("deadlines/", upcoming.page, "deadlines"),
    ("contracts/<int:id>/", contract_page.page, "contract"),
    ("contracts/<int:id>/decide/", contract_page.decide, "decide_term"),
    ("tasks/<int:number>/reassign/", contract_page.reassign, "reassign"),
]
sidebar = [
    Section(
        _("Legal operations"),
        {"legalops.contract": "contract", "legalops.task": "task_alt", "legalops.settings": "tune"},
        links=(Link("deadlines", _("Deadlines"), "event_upcoming"),),
    )
]
