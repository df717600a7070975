from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class LegalopsConfig(AppConfig):
    name = "opsconsole.legalops"
    verbose_name = _("Legal operations")
