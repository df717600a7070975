"""What a register's fields are called on a page."""

from django.utils.translation import gettext as _

from opsconsole.legalops.models import Contract


def label(field: str) -> str:
    return _("clause") if field == "clause" else str(Contract._meta.get_field(field).verbose_name)  # type: ignore[union-attr]
