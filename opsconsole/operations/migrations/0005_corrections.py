from django.db import migrations, models

# A suspected duplicate used to forget its original when it ended. Its last request for approval still names it.
NAME_ORIGINALS = """
UPDATE operations_operation SET progress = progress || jsonb_build_object('repeats', asked.facts ->> 'detail')
FROM (
    SELECT DISTINCT ON (operation) operation, details::jsonb AS facts FROM audit_entry
    WHERE action = 'approval.requested' AND details::jsonb ->> 'reason' <> 'resend_needs_approval' AND operation IN (
        SELECT subject FROM approvals_approval WHERE rule IN ('suspected_duplicate', 'repeats_compensated')
    )
    ORDER BY operation, position DESC
) asked
WHERE id = asked.operation AND asked.facts ->> 'reason' IN ('suspected_duplicate', 'repeats_compensated')
    AND asked.facts ->> 'detail' ~ '^[0-9a-f-]{36}$'
"""


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0001_initial"),
        ("operations", "0004_stages_and_currencies"),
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
                        "in_recovery",
                        "The console was restored from a backup, and would not remember if this had been done since.",
                    ),
                    ("changed", "What it would do has changed since it was proposed."),
                    ("rejected", "The reason given: {}"),
                    ("undecided", "Nobody decided in time."),
                    ("outdated", "What it was about has changed too much for it to go ahead."),
                    ("breaker_open", "The destination {} keeps failing, so calls to it are held until it answers."),
                    ("not_configured", "The destination {} is not configured yet."),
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
        migrations.RunSQL(NAME_ORIGINALS, migrations.RunSQL.noop),
    ]
