from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from opsconsole.configuration.forms.destinations import DestinationForm
from opsconsole.people.section_admin import ConfigurationAdmin
from opsconsole.type_aliases import Label
from outbox.models import Destination


@admin.register(Destination)
class DestinationAdmin(ConfigurationAdmin):
    purpose = _("A destination is another system that approved operations are sent to.")
    form = DestinationForm
    list_display = ["name", "url", "credential_in_use", "allow_private"]
    search_fields = ["name", "url"]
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

    @admin.display(description=_("credential in use"))
    def credential_in_use(self, destination: Destination) -> Label:
        if destination.credential_env:
            return _("From %s") % destination.credential_env
        return _("Stored, encrypted") if destination.encrypted_credential else _("Not set")
