"""What this pack adds to the console."""

from opsconsole.legalops.create_task import CreateTask
from opsconsole.legalops.routes import router
from opsconsole.legalops.settings_form import SettingsForm

__all__ = ["router", "sections", "tools"]

tools = [CreateTask()]
sections = [SettingsForm]
