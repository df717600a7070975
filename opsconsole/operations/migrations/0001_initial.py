import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django_fsm
from django.conf import settings
from django.db import migrations, models

import opsconsole.operations.progress
import opsconsole.store.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("approvals", "0001_initial"),
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Allowance",
            fields=[
                ("agent", models.BigIntegerField(primary_key=True, serialize=False)),
                ("whole_at", models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name="CapUse",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "cap", "agent", "sum_of", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("cap", models.BigIntegerField()),
                ("agent", models.BigIntegerField()),
                ("sum_of", models.TextField()),
                ("day", models.DateField()),
                ("used", models.DecimalField(decimal_places=40, max_digits=100)),
            ],
        ),
        migrations.CreateModel(
            name="LookupProof",
            fields=[
                ("signature", models.TextField(primary_key=True, serialize=False)),
                ("witness", models.TextField()),
                ("proven", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Restore",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                ("backed_up_at", models.DateTimeField()),
                ("restored_at", models.DateTimeField()),
                ("with_journal", models.BooleanField()),
                ("erasures", models.IntegerField(default=0)),
                ("revocations", models.IntegerField(default=0)),
                ("ended_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Agent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=64,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9_-]*\\Z", "Use letters, digits, hyphens and underscores."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                (
                    "tools",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64), blank=True, default=list, verbose_name="tools"
                    ),
                ),
                (
                    "rate_per_minute",
                    models.IntegerField(
                        default=600,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="proposals a minute",
                    ),
                ),
                (
                    "acts_for",
                    models.ManyToManyField(
                        blank=True, related_name="+", to=settings.AUTH_USER_MODEL, verbose_name="may also act for"
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(blank=True, related_name="+", to="auth.group", verbose_name="groups"),
                ),
                (
                    "sponsor",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sponsored_agents",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="sponsor",
                    ),
                ),
            ],
            options={
                "verbose_name": "agent",
                "verbose_name_plural": "agents",
            },
        ),
        migrations.CreateModel(
            name="Cap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                (
                    "tools",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64), blank=True, default=list, verbose_name="tools"
                    ),
                ),
                ("sum_of", models.CharField(blank=True, max_length=200, verbose_name="sum of")),
                ("limit", models.CharField(max_length=100, verbose_name="limit")),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="operations.agent",
                        verbose_name="agent",
                    ),
                ),
            ],
            options={
                "verbose_name": "daily cap",
                "verbose_name_plural": "daily caps",
            },
        ),
        migrations.CreateModel(
            name="Operation",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                ("tool", models.TextField(verbose_name="tool")),
                (
                    "state",
                    django_fsm.FSMField(
                        choices=[
                            ("awaiting_approval", "Awaiting approval"),
                            ("processing", "Processing"),
                            ("waiting", "Waiting"),
                            ("uncertain", "Uncertain"),
                            ("needs_human", "Needs a person"),
                            ("compensating", "Compensating"),
                            ("completed", "Completed"),
                            ("compensated", "Compensated"),
                            ("abandoned", "Abandoned"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                            ("failed", "Failed"),
                        ],
                        default="awaiting_approval",
                        max_length=50,
                        verbose_name="state",
                    ),
                ),
                (
                    "reason",
                    models.TextField(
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
                            (
                                "breaker_open",
                                "The destination {} keeps failing, so calls to it are held until it answers.",
                            ),
                            ("not_configured", "The destination {} is not configured yet."),
                            ("paused", "An operator has paused {}."),
                            ("retrying", "The call did not go through ({}) and will be tried again."),
                            (
                                "resending",
                                "A call's outcome is unknown ({}). It will be sent again under the same key.",
                            ),
                            ("looking_up", "A call's outcome is unknown ({}). The receiver is being asked about it."),
                            ("unknown", "Nobody knows whether a call took effect ({})."),
                            (
                                "refused_after_unknown",
                                "A repeat was refused ({}), but the first call may have taken effect.",
                            ),
                            (
                                "dedupe_over",
                                "A call's outcome is unknown, and the receiver no longer drops repeats of it.",
                            ),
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
                            (
                                "last_day_passed",
                                "The last day to act has passed, so nothing more is sent without a person.",
                            ),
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
                        ],
                        verbose_name="reason",
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("alert", models.TextField(blank=True, verbose_name="alert")),
                (
                    "interested",
                    django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), default=list),
                ),
                ("rationale", models.TextField(blank=True, verbose_name="rationale")),
                ("context", models.JSONField(default=dict)),
                ("traceparent", models.TextField(blank=True, default="")),
                ("shown", models.TextField()),
                ("digest", models.TextField(verbose_name="digest")),
                ("title", models.TextField(verbose_name="title")),
                (
                    "risk",
                    models.TextField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")], verbose_name="risk"
                    ),
                ),
                ("group", models.TextField(blank=True, verbose_name="group")),
                ("subject", models.TextField(blank=True, verbose_name="subject")),
                ("last_day", models.DateField(null=True, verbose_name="last day to act")),
                ("fingerprint", models.TextField()),
                ("seed", models.TextField()),
                ("progress", opsconsole.store.fields.StructField(default=opsconsole.operations.progress.Progress)),
                ("affected", models.BooleanField(default=False)),
                ("result", models.JSONField(null=True, verbose_name="result")),
                ("entries", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="proposed")),
                ("advanced_at", models.DateTimeField(verbose_name="last progress")),
                ("flagged_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="operations.agent",
                        verbose_name="agent",
                    ),
                ),
                (
                    "approval",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.approval",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="requested",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="requester",
                    ),
                ),
                (
                    "undoes",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="undos",
                        to="operations.operation",
                    ),
                ),
            ],
            options={
                "verbose_name": "operation",
                "verbose_name_plural": "operations",
            },
        ),
        migrations.CreateModel(
            name="Key",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("request", "Idempotency key"),
                            ("derived", "Idempotency key derived from content"),
                            ("business", "Business key"),
                            ("content", "Content"),
                            ("rejection", "Rejection"),
                        ],
                        verbose_name="kind",
                    ),
                ),
                ("digest", models.TextField(verbose_name="key")),
                ("generation", models.IntegerField(verbose_name="generation")),
                ("fingerprint", models.TextField(verbose_name="fingerprint")),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("lifted_at", models.DateTimeField(null=True, verbose_name="lifted")),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="operations.agent",
                        verbose_name="agent",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
                (
                    "operation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="keys",
                        to="operations.operation",
                        verbose_name="operation",
                    ),
                ),
            ],
            options={
                "verbose_name": "idempotency record",
                "verbose_name_plural": "idempotency records",
            },
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "scope",
                    models.TextField(
                        choices=[
                            ("everything", "Everything"),
                            ("agent", "Agent"),
                            ("tool", "Tool"),
                            ("destination", "Destination"),
                        ],
                        verbose_name="scope",
                    ),
                ),
                ("name", models.TextField(blank=True, verbose_name="name")),
                ("reason", models.TextField(verbose_name="reason")),
                ("paused_at", models.DateTimeField(verbose_name="paused at")),
                (
                    "paused_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="paused by",
                    ),
                ),
            ],
            options={
                "verbose_name": "pause",
                "verbose_name_plural": "pauses",
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                (
                    "tools",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64), blank=True, default=list, verbose_name="tools"
                    ),
                ),
                ("conditions", models.JSONField(blank=True, default=list, verbose_name="conditions")),
                (
                    "then",
                    models.CharField(
                        choices=[
                            ("medium", "Ask for approval, at medium risk or more"),
                            ("high", "Ask for approval, at high risk"),
                            ("deny", "Deny it"),
                        ],
                        default="medium",
                        max_length=10,
                        verbose_name="then",
                    ),
                ),
                (
                    "approvals",
                    models.IntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10),
                        ],
                        verbose_name="approvals",
                    ),
                ),
                (
                    "agents",
                    models.ManyToManyField(blank=True, related_name="+", to="operations.agent", verbose_name="agents"),
                ),
                (
                    "approver_group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                        verbose_name="approver group",
                    ),
                ),
            ],
            options={
                "verbose_name": "rule",
                "verbose_name_plural": "rules",
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.TextField(editable=False, unique=True)),
                ("hint", models.TextField(editable=False, verbose_name="ends with")),
                ("created_at", models.DateTimeField(editable=False, verbose_name="created")),
                ("revoked_at", models.DateTimeField(editable=False, null=True, verbose_name="revoked")),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tokens",
                        to="operations.agent",
                        verbose_name="agent",
                    ),
                ),
            ],
            options={
                "verbose_name": "token",
                "verbose_name_plural": "tokens",
            },
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                condition=models.Q(("ended_at", None)), fields=["state", "advanced_at"], name="operation_open"
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                condition=models.Q(("ended_at", None), ("last_day__isnull", False)),
                fields=["last_day"],
                name="operation_last_day",
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                condition=models.Q(("ended_at__isnull", False), models.Q(("digest", ""), _negated=True)),
                fields=["risk", "ended_at"],
                name="operation_kept",
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                models.F("last_day"),
                models.Case(models.When(risk="high", then=0), models.When(risk="medium", then=1), default=2),
                models.F("id"),
                condition=models.Q(("approval__isnull", False), ("ended_at", None)),
                name="operation_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(condition=models.Q(("alert", ""), _negated=True), fields=["id"], name="operation_alert"),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                condition=models.Q(("subject", ""), _negated=True), fields=["subject"], name="operation_subject"
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                condition=models.Q(("undoes__isnull", False)), fields=["undoes"], name="operation_undoes"
            ),
        ),
        migrations.AddConstraint(
            model_name="operation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("ended_at", None),
                        (
                            "state__in",
                            ["awaiting_approval", "processing", "waiting", "uncertain", "needs_human", "compensating"],
                        ),
                    ),
                    models.Q(
                        models.Q(
                            (
                                "state__in",
                                [
                                    "awaiting_approval",
                                    "processing",
                                    "waiting",
                                    "uncertain",
                                    "needs_human",
                                    "compensating",
                                ],
                            ),
                            _negated=True,
                        ),
                        ("ended_at__isnull", False),
                    ),
                    _connector="OR",
                ),
                name="operation_open_until_ended",
            ),
        ),
        migrations.AddConstraint(
            model_name="operation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("affected", False),
                    models.Q(
                        ("state__in", ["awaiting_approval", "rejected", "expired", "cancelled", "failed"]),
                        _negated=True,
                    ),
                    _connector="OR",
                ),
                name="operation_owns_up_to_effects",
            ),
        ),
        migrations.AddConstraint(
            model_name="operation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("approval__isnull", False),
                    models.Q(("risk", "low"), models.Q(("state", "awaiting_approval"), _negated=True)),
                    _connector="OR",
                ),
                name="operation_passes_the_gate",
            ),
        ),
        migrations.AddConstraint(
            model_name="key",
            constraint=models.UniqueConstraint(fields=("digest", "generation"), name="key_taken_once"),
        ),
        migrations.AddConstraint(
            model_name="pause",
            constraint=models.UniqueConstraint(fields=("scope", "name"), name="pause_once"),
        ),
    ]
