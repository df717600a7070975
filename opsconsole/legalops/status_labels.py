from django.utils.translation import gettext_lazy as _

from opsconsole.console.labels import Sign
from opsconsole.people.languages import as_phrase
from opsconsole.phrases import Phrase

from .deadlines.compute import Status

STATUSES = {
    Status.OPEN: Sign(_("Open"), "event_available", "good"),
    Status.URGENT: Sign(_("Urgent"), "alarm", "warn"),
    Status.MISSED: Sign(_("Missed"), "event_busy", "bad"),
    Status.EXPIRED: Sign(_("Expired"), "history"),
    Status.OPEN_ENDED: Sign(_("Open-ended"), "all_inclusive"),
    Status.NEEDS_REVIEW: Sign(_("Needs review"), "help", "info"),
}


def worded_status(status: Status) -> Phrase:
    return as_phrase(STATUSES[status].label)
