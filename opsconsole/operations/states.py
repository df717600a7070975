from django.db import models
from django.utils.translation import gettext_lazy as _

from opsconsole.people.languages import translated
from opsconsole.phrases import declared


class State(models.TextChoices):
    AWAITING_APPROVAL = "awaiting_approval", _("Awaiting approval")
    PROCESSING = "processing", _("Processing")
    WAITING = "waiting", _("Waiting")
    UNCERTAIN = "uncertain", _("Uncertain")
    NEEDS_HUMAN = "needs_human", _("Needs a person")
    COMPENSATING = "compensating", _("Compensating")
    COMPLETED = "completed", _("Completed")
    COMPENSATED = "compensated", _("Compensated")
    ABANDONED = "abandoned", _("Abandoned")
    REJECTED = "rejected", _("Rejected")
    EXPIRED = "expired", _("Expired")
    CANCELLED = "cancelled", _("Cancelled")
    FAILED = "failed", _("Failed")


UNDER_WAY = [State.PROCESSING, State.WAITING, State.UNCERTAIN, State.NEEDS_HUMAN, State.COMPENSATING]
OPEN = [State.AWAITING_APPROVAL, *UNDER_WAY]
WITHOUT_EFFECT = [State.REJECTED, State.EXPIRED, State.CANCELLED, State.FAILED]
ENDED = [state for state in State if state not in OPEN]


class Reason(models.TextChoices):
    """Why an operation is in its state. {} stands for `Operation.detail`."""

    NONE = "", ""
    # at the gate
    RISK = "risk", _("Its risk calls for approval.")
    SUSPECTED_DUPLICATE = "suspected_duplicate", _("It looks like a repeat of operation {}.")
    REPEATS_COMPENSATED = "repeats_compensated", _("It repeats operation {}, which was undone.")
    OVER_CAP = "over_cap", _("It does not fit within the agent's daily cap “{}”.")
    CAP_IN_DOUBT = (
        "cap_in_doubt",
        _("The console was in recovery today, and cannot be sure how much of the agent's daily cap “{}” is used."),
    )
    SAMPLED = "sampled", _("The standing approval “{}” sends some calls to a person as a sample, and this is one.")
    IN_RECOVERY = (
        "in_recovery",
        _("The console's database has gone back in time, and would not remember if this had been done since."),
    )
    STOPPED_BEFORE = (
        "stopped_before",
        _("The journal shows that it was rejected or cancelled before, at a time that the database has lost."),
    )
    CHANGED = "changed", _("What it would do has changed since it was proposed.")
    REJECTED = "rejected", _("The reason given: {}")
    UNDECIDED = "undecided", _("Nobody decided in time.")
    OUTDATED = "outdated", _("What it was about has changed too much for it to go ahead.")
    # waiting
    BREAKER_OPEN = "breaker_open", _("The destination {} keeps failing, so calls to it are held until it answers.")
    NOT_CONFIGURED = "not_configured", _("The destination {} is not configured yet.")
    NO_JOURNAL = "no_journal", _("The console cannot write its journal, and sends no call until an admin mends that.")
    NO_RUNNER = "no_runner", _("No runner is alive for {}, so it waits until one starts, or its caller comes back.")
    PAUSED = "paused", _("An operator has paused {}.")
    RETRYING = "retrying", _("The call did not go through ({}) and will be tried again.")
    # uncertain
    RESENDING = "resending", _("A call's outcome is unknown ({}). It will be sent again under the same key.")
    LOOKING_UP = "looking_up", _("A call's outcome is unknown ({}). The receiver is being asked about it.")
    # stopped
    UNKNOWN = "unknown", _("Nobody knows whether a call took effect ({}).")
    REFUSED_AFTER_UNKNOWN = (
        "refused_after_unknown",
        _("A repeat was refused ({}), but the first call may have taken effect."),
    )
    DEDUPE_OVER = "dedupe_over", _("A call's outcome is unknown, and the receiver no longer drops repeats of it.")
    LOOKUP_FAILED = "lookup_failed", _("A call's outcome is unknown, and the look-up gave no answer ({}).")
    LOOKUP_FINDS_ALL = (
        "lookup_finds_all",
        _("A call's outcome is unknown. The look-up found it, but also finds keys that were never sent."),
    )
    LOOKUP_UNPROVEN = (
        "lookup_unproven",
        _("A call's outcome is unknown. The look-up did not find it, but has never found anything."),
    )
    LOOKUP_TOO_EARLY = (
        "lookup_too_early",
        _("A call's outcome is unknown. The look-up did not find it, but the function may still be running."),
    )
    REFUSED = "refused", _("The receiver refused the call ({}).")
    OUT_OF_ATTEMPTS = "out_of_attempts", _("The call did not go through in any of its attempts ({}).")
    WITHHELD = "withheld", _("A call was not sent: {}.")
    LAST_DAY_PASSED = "last_day_passed", _("The last day to act has passed, so nothing more is sent without a person.")
    CANCELLED = "cancelled", _("It was cancelled by {}.")
    UNDO = "undo", _("It is undone by operation {}.")
    BY_OPERATOR = "by_operator", _("An operator decided: {}")
    RESEND_NEEDS_APPROVAL = "resend_needs_approval", _("Sending it again needs an approver. The operator's reason: {}")
    RESEND_NOT_APPROVED = "resend_not_approved", _("Sending it again was not approved: {}")
    ENDED_SINCE_BACKUP = (
        "ended_since_backup",
        _("It ended and was erased after the backup that was restored, so its outcome is no longer known."),
    )
    IRREVERSIBLE = "irreversible", _("All that could be undone has been. This could not: {}.")
    CORRECTED = "corrected", _("An operator has corrected the record: {}")

    def explained(self, detail: str) -> str:
        if self is Reason.CHANGED and detail:
            parts = _("What changed: %s.") % translated(declared(detail))
            return f"{self.label} {parts}"
        a_persons = self in (Reason.OVER_CAP, Reason.REJECTED, Reason.BY_OPERATOR, Reason.RESEND_NEEDS_APPROVAL)
        a_persons = a_persons or self in (Reason.CORRECTED, Reason.SAMPLED, Reason.CAP_IN_DOUBT)
        return str(self.label).format(detail if a_persons else translated(declared(detail)))
