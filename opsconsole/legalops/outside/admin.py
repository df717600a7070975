from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from opsconsole.legalops.models import Provider
from opsconsole.legalops.outside.provider_form import ProviderForm
from opsconsole.people.configuring_admin import ConfigurationAdmin


@admin.register(Provider)
class ProviderAdmin(ConfigurationAdmin):
    form = ProviderForm
    list_display = ["tool", "destination", "path", "recovery", "is_active"]
    ordering = ["tool"]
    fieldsets = [
        (None, {"fields": ["tool", "is_active", "destination", "path"]}),
        (_("Lost answers"), {"fields": ["recovery", "lookup_path", "dedupe_hours"]}),
        (_("Undo"), {"fields": ["undo_path", "undo_recovery", "undo_lookup_path"]}),
    ]
