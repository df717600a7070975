from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("operations", "0011_by_assistant"),
    ]

    operations = [
        migrations.AlterField(
            model_name="operation",
            name="reason",
            field=models.TextField(
                blank=True,
                choices=[
                    ("", ""),
                    ("risk", "Its risk calls for approval."),
                    ("suspected_duplicate", "It looks like a repeat of operation {}."),
                    ("repeats_compensated", "It repeats operation {}, which was undone."),
                    ("over_cap", "It does not fit within the agent's daily cap “{}”."),
                    (
                        "cap_in_doubt",
                        "The console was in recovery today, and cannot be sure how much of the agent's daily cap “{}” is used.",
                    ),
                    (
                        "sampled",
                        "The standing approval “{}” sends some calls to a person as a sample, and this is one.",
                    ),
                    (
                        "in_recovery",
                        "The console's database has gone back in time, and would not remember if this had been done since.",
                    ),
                    (
                        "stopped_before",
                        "The journal shows that it was rejected or cancelled before, at a time that the database has lost.",
                    ),
                    ("changed", "What it would do has changed since it was proposed."),
                    ("rejected", "The reason given: {}"),
                    ("undecided", "Nobody decided in time."),
                    ("outdated", "What it was about has changed too much for it to go ahead."),
                    ("breaker_open", "The destination {} keeps failing, so calls to it are held until it answers."),
                    ("not_configured", "The destination {} is not configured yet."),
                    (
                        "no_journal",
                        "The console cannot write its journal, and sends no call until an admin mends that.",
                    ),
                    ("no_runner", "No runner is alive for {}, so it waits until one starts, or its caller comes back."),
                    ("paused", "An operator has paused {}."),
                    ("retrying", "The call did not go through ({}) and will be tried again."),
                    ("resending", "A call's outcome is unknown ({}). It will be sent again under the same key."),
                    ("looking_up", "A call's outcome is unknown ({}). The receiver is being asked about it."),
                    ("unknown", "Nobody knows whether a call took effect ({})."),
                    ("refused_after_unknown", "A repeat was refused ({}), but the first call may have taken effect."),
                    ("dedupe_over", "A call's outcome is unknown, and the receiver no longer drops repeats of it."),
                    ("lookup_failed", "A call's outcome is unknown, and the look-up gave no answer ({})."),
                    (
                        "lookup_finds_all",
                        "A call's outcome is unknown. The look-up found it, but also finds keys that were never sent.",
                    ),
                    (
                        "lookup_unproven",
                        "A call's outcome is unknown. The look-up did not find it, but has never found anything.",
                    ),
                    (
                        "lookup_too_early",
                        "A call's outcome is unknown. The look-up did not find it, but the function may still be running.",
                    ),
                    ("refused", "The receiver refused the call ({})."),
                    ("out_of_attempts", "The call did not go through in any of its attempts ({})."),
                    ("withheld", "A call was not sent: {}."),
                    ("last_day_passed", "The last day to act has passed, so nothing more is sent without a person."),
                    ("cancelled", "It was cancelled by {}."),
                    ("undo", "It is undone by operation {}."),
                    ("by_operator", "An operator decided: {}"),
                    ("resend_needs_approval", "Sending it again needs an approver. The operator's reason: {}"),
                    ("resend_not_approved", "Sending it again was not approved: {}"),
                    (
                        "ended_since_backup",
                        "It ended and was erased after the backup that was restored, so its outcome is no longer known.",
                    ),
                    ("irreversible", "All that could be undone has been. This could not: {}."),
                    ("corrected", "An operator has corrected the record: {}"),
                ],
                verbose_name="reason",
            ),
        ),
    ]
