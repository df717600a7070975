"""What this pack adds to the console."""

from django.utils.translation import gettext_lazy as _

from opsconsole.console.navigation import Section
from opsconsole.console.urls import Page
from opsconsole.legalops import home_panel
from opsconsole.legalops.copies import COLUMNS, TASKS
from opsconsole.legalops.create_task import CreateTask
from opsconsole.legalops.readers import readers
from opsconsole.legalops.routes import router
from opsconsole.legalops.settings_form import SettingsForm

__all__ = ["copies", "pages", "panels", "readers", "router", "sections", "sidebar", "tools"]

tools = [CreateTask()]
copies = [TASKS, COLUMNS]
sections = [SettingsForm]
panels = [home_panel.deadlines]
pages: list[Page] = []
sidebar = [
    Section(
        _("Legal operations"),
        {"legalops.contract": "contract", "legalops.task": "task_alt", "legalops.settings": "tune"},
        links=(),
    )
]
