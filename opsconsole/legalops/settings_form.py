from opsconsole.sections import ConfigurationForm

from .models import Settings


class SettingsForm(ConfigurationForm):
    section, noun, identity = "legalops", "legalops", ""

    class Meta:
        model = Settings
        fields = ["task_lead_days", "renewal_agent", "propose_days", "failed_notification"]
