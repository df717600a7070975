from opsconsole.legalops.models import Settings
from opsconsole.sections import ConfigurationForm


class SettingsForm(ConfigurationForm):
    section, noun, identity = "legalops", "legalops", ""

    class Meta:
        model = Settings
        fields = ["task_lead_days", "renewal_agent", "propose_days", "failed_notification"]
