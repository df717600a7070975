from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from ..models.notification import Channel
from ..section_admin import ConfigurationAdmin
from .forms import ChannelForm


@admin.register(Channel)
class ChannelAdmin(ConfigurationAdmin):
    purpose = _("A Slack or Teams channel can hear when a group's operations wait for a decision.")
    form = ChannelForm
    list_display = ["name", "group", "service", "is_active"]
    search_fields = ["name"]
    fieldsets = [
        (
            None,
            {
                "fields": ["name", "group", "language", "is_active"],
                "description": _("The channel gets a link when one of the group's operations waits or expires."),
            },
        ),
        (_("Webhook"), {"fields": ["service", "url", "allow_private"]}),
    ]
