from django.apps import AppConfig, apps
from django.utils.translation import gettext_lazy as _

BREADCRUMBS = {
    "approvals": _("Setup"),
    "audit": _("Records"),
    "auth": _("Setup"),
    "gateway": _("Setup"),
    "operations": _("Operations"),
    "outbox": _("Delivery"),
    "people": _("Setup"),
}


class Console(AppConfig):
    name = "opsconsole.console"

    def ready(self) -> None:
        """The admin would head its pages with the names of Python packages."""
        for label, name in BREADCRUMBS.items():
            apps.get_app_config(label).verbose_name = name
