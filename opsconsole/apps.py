from django.apps import AppConfig
from django.contrib.admin.apps import AdminConfig


class Admin(AdminConfig):
    default_site = "opsconsole.console.site.Site"


class Opsconsole(AppConfig):
    name = "opsconsole"

    def ready(self) -> None:
        from . import wiring

        wiring.connect()
