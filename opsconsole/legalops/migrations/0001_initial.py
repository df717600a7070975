import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import opsconsole.store.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("outbox", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Contract",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.CharField(max_length=255, unique=True, verbose_name="number")),
                ("title", models.TextField(blank=True, verbose_name="title")),
                ("counterparty", models.TextField(blank=True, verbose_name="counterparty")),
                ("start_date", models.DateField(blank=True, null=True, verbose_name="start date")),
                ("end_date", models.DateField(blank=True, null=True, verbose_name="end of the first term")),
                ("open_ended", models.BooleanField(default=False, verbose_name="open-ended")),
                ("renewal_term", models.CharField(blank=True, max_length=50, verbose_name="renewal term")),
                ("max_renewals", models.PositiveSmallIntegerField(blank=True, null=True, verbose_name="most renewals")),
                ("notice_period", models.CharField(blank=True, max_length=50, verbose_name="notice period")),
                ("notice_opens", models.CharField(blank=True, max_length=50, verbose_name="notice opens")),
                ("receipt_days", models.PositiveSmallIntegerField(default=0, verbose_name="business days for receipt")),
                ("calendar", models.CharField(blank=True, max_length=50, verbose_name="calendar")),
                ("notice_email", models.EmailField(blank=True, max_length=254, verbose_name="address for notices")),
                ("unread", models.JSONField(blank=True, default=dict)),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                        verbose_name="group",
                    ),
                ),
            ],
            options={
                "verbose_name": "contract",
                "verbose_name_plural": "contracts",
            },
        ),
        migrations.CreateModel(
            name="Recheck",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("operation", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="Clause",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveSmallIntegerField(default=1, verbose_name="position")),
                ("text", models.TextField(verbose_name="text")),
                (
                    "contract",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="clauses",
                        to="legalops.contract",
                    ),
                ),
            ],
            options={
                "verbose_name": "clause",
                "verbose_name_plural": "clauses",
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("operation", models.UUIDField(unique=True)),
                (
                    "purpose",
                    models.CharField(
                        choices=[("non_renewal", "Notice of non-renewal"), ("termination", "Notice of termination")],
                        max_length=20,
                    ),
                ),
                ("ends_on", models.DateField()),
                ("deadline", models.DateField()),
                ("mailed_at", models.DateTimeField(null=True)),
                ("withdrawn_at", models.DateTimeField(null=True)),
                (
                    "contract",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="notices", to="legalops.contract"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "tool",
                    models.CharField(
                        choices=[("request_payment", "request_payment"), ("request_signature", "request_signature")],
                        max_length=64,
                        unique=True,
                        verbose_name="tool",
                    ),
                ),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                ("path", models.CharField(max_length=500, verbose_name="path")),
                (
                    "recovery",
                    models.CharField(
                        choices=[
                            ("human", "Ask a person"),
                            ("resend", "Send again: the service drops repeats of a key"),
                            ("lookup", "Look the key up"),
                        ],
                        default="human",
                        max_length=10,
                        verbose_name="when an answer is lost",
                    ),
                ),
                ("lookup_path", models.CharField(blank=True, max_length=500, verbose_name="look-up path")),
                ("dedupe_hours", models.FloatField(default=24, verbose_name="hours for which repeats are dropped")),
                ("undo_path", models.CharField(blank=True, max_length=500, verbose_name="undo path")),
                (
                    "undo_recovery",
                    models.CharField(
                        choices=[
                            ("human", "Ask a person"),
                            ("resend", "Send again: the service drops repeats of a key"),
                            ("lookup", "Look the key up"),
                        ],
                        default="human",
                        max_length=10,
                        verbose_name="when the undo's answer is lost",
                    ),
                ),
                (
                    "undo_lookup_path",
                    models.CharField(blank=True, max_length=500, verbose_name="the undo's look-up path"),
                ),
                (
                    "destination",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="outbox.destination"
                    ),
                ),
            ],
            options={
                "verbose_name": "payment or signature provider",
                "verbose_name_plural": "payment and signature providers",
            },
        ),
        migrations.CreateModel(
            name="RenewalDecision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("term_end", models.DateField(verbose_name="term end")),
                (
                    "choice",
                    models.CharField(
                        choices=[("renew", "Renew"), ("renegotiate", "Renegotiate"), ("end", "End")],
                        max_length=20,
                        verbose_name="decision",
                    ),
                ),
                ("note", models.TextField(blank=True, verbose_name="note")),
                ("decided_at", models.DateTimeField(verbose_name="decided")),
                (
                    "contract",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="decisions", to="legalops.contract"
                    ),
                ),
                (
                    "decided_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Service",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "purpose",
                    models.CharField(
                        choices=[("non_renewal", "Notice of non-renewal"), ("termination", "Notice of termination")],
                        max_length=20,
                    ),
                ),
                ("ends_on", models.DateField()),
                ("opens", models.DateField(null=True)),
                ("deadline", models.DateField()),
                ("terms", models.TextField()),
                (
                    "method",
                    models.CharField(
                        choices=[
                            ("mail", "Mail"),
                            ("kep", "KEP (registered electronic mail)"),
                            ("notary", "Notary"),
                            ("registered_post", "Registered post"),
                        ],
                        max_length=20,
                        verbose_name="method",
                    ),
                ),
                ("sent_on", models.DateField(verbose_name="sent on")),
                ("received_on", models.DateField(verbose_name="received on")),
                ("reference", models.CharField(max_length=200, verbose_name="reference")),
                ("file_name", models.CharField(blank=True, max_length=255)),
                ("file_sha256", models.CharField(blank=True, max_length=64)),
                ("file", models.BinaryField(default=b"")),
                ("recorded_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("struck_at", models.DateTimeField(null=True)),
                (
                    "contract",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="services", to="legalops.contract"
                    ),
                ),
                (
                    "recorded_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "verbose_name": "record of service",
                "verbose_name_plural": "records of service",
            },
        ),
        migrations.CreateModel(
            name="Settings",
            fields=[
                ("id", models.PositiveSmallIntegerField(default=1, editable=False, primary_key=True, serialize=False)),
                (
                    "task_lead_days",
                    models.PositiveSmallIntegerField(
                        default=10,
                        validators=[django.core.validators.MaxValueValidator(365)],
                        verbose_name="days between a task and its deadline",
                    ),
                ),
                (
                    "renewal_agent",
                    models.BooleanField(default=True, verbose_name="run the built-in, rule-based renewal agent"),
                ),
                (
                    "propose_days",
                    models.PositiveSmallIntegerField(
                        default=60,
                        validators=[django.core.validators.MaxValueValidator(365)],
                        verbose_name="days between its proposal and the task's due date",
                    ),
                ),
                (
                    "failed_notification",
                    models.CharField(
                        choices=[
                            ("ask", "Keep the task and ask a person"),
                            ("withdraw", "Withdraw the assignment for manual review"),
                            ("cancel", "Mark the task cancelled"),
                        ],
                        default="ask",
                        max_length=20,
                        verbose_name="when a task's notification fails for good",
                    ),
                ),
            ],
            options={
                "verbose_name": "legal operations settings",
                "verbose_name_plural": "legal operations settings",
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", 1)), name="one_row_of_legalops_settings")
                ],
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("number", models.BigAutoField(primary_key=True, serialize=False, verbose_name="number")),
                ("operation", models.UUIDField(unique=True, verbose_name="operation")),
                (
                    "kind",
                    models.CharField(
                        choices=[("renewal", "Renewal"), ("other", "Other")], max_length=20, verbose_name="kind"
                    ),
                ),
                ("title", models.CharField(max_length=200, verbose_name="title")),
                ("term_end", models.DateField(blank=True, null=True, verbose_name="term end")),
                ("notice_deadline", models.DateField(blank=True, null=True, verbose_name="last day for notice")),
                ("send_by", models.DateField(blank=True, null=True, verbose_name="send by")),
                ("due_date", models.DateField(blank=True, null=True, verbose_name="due date")),
                ("source", models.CharField(blank=True, max_length=200, verbose_name="source")),
                ("excerpt", models.TextField(blank=True, verbose_name="excerpt")),
                ("note", models.TextField(blank=True, verbose_name="note by an agent, not approved")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("draft", "Personal draft"),
                            ("open", "Open"),
                            ("done", "Done"),
                            ("manual_review", "Manual review"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=20,
                        verbose_name="state",
                    ),
                ),
                ("notification_pending", models.BooleanField(default=False, verbose_name="notification pending")),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), verbose_name="created"),
                ),
                (
                    "contract",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="legalops.contract",
                        verbose_name="contract",
                    ),
                ),
            ],
            options={
                "verbose_name": "task",
                "verbose_name_plural": "tasks",
            },
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "assigned_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), verbose_name="assigned"),
                ),
                ("withdrawn_at", models.DateTimeField(blank=True, null=True, verbose_name="withdrawn")),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                        verbose_name="group",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="assignments", to="legalops.task"
                    ),
                ),
            ],
            options={
                "verbose_name": "assignment",
                "verbose_name_plural": "assignments",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=255)),
                ("sha256", models.CharField(max_length=64)),
                ("choices", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("draft", "Not started"),
                            ("waiting", "Waiting for a worker"),
                            ("running", "Importing"),
                            ("done", "Imported"),
                            ("failed", "Not imported"),
                        ],
                        db_index=True,
                        default="draft",
                        max_length=10,
                    ),
                ),
                ("attempt", models.PositiveSmallIntegerField(default=0)),
                ("percent", models.PositiveSmallIntegerField(default=0)),
                ("counts", models.JSONField(default=dict)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("touched_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "imports",
            },
        ),
        migrations.CreateModel(
            name="ReportPart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rows", models.JSONField()),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="report", to="legalops.upload"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "import reports",
            },
        ),
        migrations.CreateModel(
            name="UploadPart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data", models.BinaryField()),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="parts", to="legalops.upload"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "uploaded files",
            },
        ),
        migrations.CreateModel(
            name="Outlook",
            fields=[
                (
                    "contract",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="legalops.contract",
                    ),
                ),
                ("outdated_on", models.DateField(null=True)),
                ("status", models.TextField(db_default="")),
                ("notice_deadline", models.DateField(null=True)),
                ("missed_deadline", models.DateField(null=True)),
                ("decided", models.BooleanField(db_default=False)),
                ("propose_at", models.DateTimeField(null=True)),
                ("awaits", models.UUIDField(null=True)),
                ("refused", models.TextField(db_default="")),
                (
                    "group",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "contract",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="review",
                        serialize=False,
                        to="legalops.contract",
                    ),
                ),
                ("cells", models.JSONField(default=dict)),
                ("said", models.JSONField(default=dict)),
                ("corrected", models.JSONField(default=list)),
                ("waiting", models.BooleanField(default=True)),
            ],
            options={
                "verbose_name_plural": "cells kept for review",
                "indexes": [
                    models.Index(condition=models.Q(("waiting", True)), fields=["contract"], name="reviews_waiting")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="contract",
            constraint=models.CheckConstraint(
                condition=models.Q(("number", ""), _negated=True), name="contract_has_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="contract",
            constraint=models.CheckConstraint(
                condition=models.Q(("open_ended", False), ("end_date", None), _connector="OR"),
                name="open_ended_has_no_end",
            ),
        ),
        migrations.AddConstraint(
            model_name="clause",
            constraint=models.UniqueConstraint(fields=("contract", "position"), name="one_clause_per_position"),
        ),
        migrations.AddConstraint(
            model_name="service",
            constraint=models.CheckConstraint(
                condition=models.Q(("received_on__gte", models.F("sent_on"))), name="received_once_sent"
            ),
        ),
        migrations.AddConstraint(
            model_name="service",
            constraint=models.UniqueConstraint(
                condition=models.Q(("struck_at", None)),
                fields=("contract", "purpose", "ends_on", "terms", "method", "sent_on", "received_on"),
                name="service_is_recorded_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("kind", "renewal"), _negated=True),
                    models.Q(("due_date__isnull", False), ("term_end__isnull", False)),
                    _connector="OR",
                ),
                name="renewal_task_has_dates",
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.CheckConstraint(
                condition=models.Q(("group", None), ("user", None), _connector="XOR"), name="assigned_to_group_or_user"
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("withdrawn_at", None)), fields=("task",), name="one_current_assignment"
            ),
        ),
        migrations.AddIndex(
            model_name="outlook",
            index=models.Index(
                condition=models.Q(("outdated_on__isnull", False)), fields=["outdated_on"], name="outlook_outdated_on"
            ),
        ),
        migrations.AddIndex(
            model_name="outlook",
            index=models.Index(
                condition=models.Q(("notice_deadline__isnull", False)),
                fields=["notice_deadline"],
                name="outlook_notice_deadline",
            ),
        ),
        migrations.AddIndex(
            model_name="outlook",
            index=models.Index(
                condition=models.Q(("missed_deadline__isnull", False)),
                fields=["missed_deadline"],
                name="outlook_missed_deadline",
            ),
        ),
        migrations.AddIndex(
            model_name="outlook",
            index=models.Index(
                condition=models.Q(("propose_at__isnull", False)), fields=["propose_at"], name="outlook_propose_at"
            ),
        ),
        migrations.AddIndex(
            model_name="outlook",
            index=models.Index(condition=models.Q(("awaits__isnull", False)), fields=["awaits"], name="outlook_awaits"),
        ),
    ]
