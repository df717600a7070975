from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from opsconsole.people.section_admin import ConfigurationAdmin

from .models import Source
from .source_form import SourceForm


@admin.register(Source)
class SourceAdmin(ConfigurationAdmin):
    purpose = _("A source is another system that sends signed messages, such as the outcome of a step.")
    form = SourceForm
    list_display = ["name", "destination", "is_active"]
    search_fields = ["name"]
    fieldsets = [
        (None, {"fields": ["name", "destination", "is_active"]}),
        (_("Signature"), {"fields": ["secret", "secret_env"]}),
    ]
