"""What a register's fields are called on a page."""

import functools

from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from opsconsole.legalops.models import Contract
from opsconsole.phrases import Phrase

# The edit form makes a label from an argument's name. These are the ones that no other page puts in the catalogue.
ARGUMENTS = (
    gettext_noop("Counterparty"),
    gettext_noop("Currency"),
    gettext_noop("Document sha256"),
    gettext_noop("Ends on"),
    gettext_noop("Excerpt"),
    gettext_noop("Text"),
)


def label(field: str) -> str:
    return _("clause") if field == "clause" else str(Contract._meta.get_field(field).verbose_name)  # type: ignore[union-attr]


@functools.cache
def worded(field: str) -> Phrase:
    """For a reason that is stored, and translated when somebody reads it."""
    with translation.override(None):
        return Phrase(label(field))
