"""What a register's fields are called on a page."""

import functools

from django.utils import translation
from django.utils.translation import gettext as _

from opsconsole.legalops.models import Contract
from opsconsole.phrases import Phrase


def label(field: str) -> str:
    return _("clause") if field == "clause" else str(Contract._meta.get_field(field).verbose_name)  # type: ignore[union-attr]


@functools.cache
def worded(field: str) -> Phrase:
    """For a reason that is stored, and translated when somebody reads it."""
    with translation.override(None):
        return Phrase(label(field))
