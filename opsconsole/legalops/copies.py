"""What erasure does about this pack's tables."""

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from opsconsole.legalops.models import Task
from opsconsole.maintenance.copies import GONE, Columns, Copy
from opsconsole.people.languages import calendar_day


def _still_ahead() -> Q:
    today = calendar_day()
    return ~Q(state=Task.State.CANCELLED) & (Q(due_date__gte=today) | Q(notice_deadline__gte=today))


TASKS = Copy(
    _("Tasks"), Task, "operation", {"title": GONE, "source": "", "excerpt": "", "note": ""}, in_use=_still_ahead
)
COLUMNS = Columns(
    configured={
        "legalops.clause": "text",
        "legalops.provider": "path lookup_path undo_path undo_lookup_path",
        "legalops.service": "reference file_name file",  # `serving.erase_proof` removes them
        "legalops.review": "cells said",
        "legalops.upload": "name choices counts error",
        "legalops.reportpart": "rows",
        "legalops.uploadpart": "data",
        "legalops.renewaldecision": "note",
        "legalops.contract": "number title counterparty notice_email unread",
    },
    impersonal={
        "legalops.review": "corrected",
        "legalops.upload": "sha256 state",
        "legalops.contract": "renewal_term notice_period notice_opens calendar",
        "legalops.outlook": "status refused",
        "legalops.renewaldecision": "choice",
        "legalops.notice": "purpose",
        "legalops.provider": "tool recovery undo_recovery",
        "legalops.service": "purpose terms method file_sha256",
        "legalops.settings": "failed_notification",
        "legalops.task": "kind state",
    },
)
