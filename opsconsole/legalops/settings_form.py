from audit.entries import Actor
from opsconsole.legalops.configuring import CHOSEN, save_settings
from opsconsole.legalops.models import Settings
from opsconsole.people.configuring import ConfigurationForm, Edit
from opsconsole.store.change import Change


class SettingsForm(ConfigurationForm):
    section, noun, identity = "legalops", "legalops", ""

    class Meta:
        model = Settings
        fields = CHOSEN

    def commit(self, change: Change, actor: Actor) -> Edit | None:
        save_settings(actor, **self.cleaned_data)
        return self.edit()
