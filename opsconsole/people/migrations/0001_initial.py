import django.contrib.auth.validators
import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import opsconsole.people.languages
import opsconsole.store.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("outbox", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Contact",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="FailedSignIns",
            fields=[
                ("account", models.BigIntegerField(primary_key=True, serialize=False)),
                ("since", models.DateTimeField()),
                ("count", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Reminder",
            fields=[
                ("approval", models.UUIDField(primary_key=True, serialize=False)),
                ("due_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "username",
                    models.CharField(
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="email address")),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                (
                    "roles",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[("operator", "Operator"), ("auditor", "Auditor"), ("admin", "Admin")],
                            max_length=20,
                        ),
                        blank=True,
                        default=list,
                        verbose_name="roles",
                    ),
                ),
                (
                    "language",
                    models.CharField(
                        blank=True,
                        choices=opsconsole.people.languages.languages,
                        help_text="With none chosen, pages follow the browser and mail follows the installation.",
                        max_length=10,
                        verbose_name="language",
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        blank=True,
                        choices=opsconsole.people.languages.time_zones,
                        help_text="With none chosen, times are shown in the installation's zone.",
                        max_length=64,
                        verbose_name="time zone",
                    ),
                ),
                ("digest_only", models.BooleanField(default=False, verbose_name="mail only the daily digest")),
                ("totp_secret", models.TextField(blank=True, db_default="", default="", editable=False)),
                ("totp_step", models.BigIntegerField(db_default=0, default=0, editable=False)),
                (
                    "recovery_codes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, db_default=[], default=list, editable=False
                    ),
                ),
                ("sso_subject", models.TextField(blank=True, db_default="", default="", editable=False)),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True, related_name="members", to="auth.group", verbose_name="member of"
                    ),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
            },
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "name",
                    models.CharField(
                        max_length=59,
                        primary_key=True,
                        serialize=False,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9_-]*\\Z", "Use letters, digits, hyphens and underscores."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                (
                    "service",
                    models.CharField(
                        choices=[("slack", "Slack"), ("teams", "Microsoft Teams")],
                        default="slack",
                        max_length=10,
                        verbose_name="service",
                    ),
                ),
                ("language", models.CharField(default="en", max_length=10, verbose_name="language")),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                ("encrypted_url", models.TextField(editable=False)),
                (
                    "destination",
                    models.OneToOneField(
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="outbox.destination",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="channels",
                        to="auth.group",
                        verbose_name="group",
                    ),
                ),
            ],
            options={
                "verbose_name": "chat channel",
                "verbose_name_plural": "chat channels",
            },
        ),
        migrations.CreateModel(
            name="Announcement",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                ("kind", models.TextField()),
                ("operation", models.UUIDField()),
                ("approval", models.UUIDField(null=True)),
                ("post_at", models.DateTimeField(db_index=True)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="people.channel"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("approval", "An operation needs your approval"),
                            ("reminder", "An operation is still waiting for your approval"),
                            ("escalation", "An operation will soon expire unless somebody decides"),
                            ("no_approver", "An operation has nobody who can approve it"),
                            ("effect", "There is something new for you"),
                            ("waiting", "An operation that you asked for has to wait"),
                            ("takeover", "An operation needs a person"),
                            ("rejected", "An operation that you asked for was rejected"),
                            ("expired", "An operation expired without a decision"),
                            ("failed", "An operation that you asked for could not be carried out"),
                            ("dead_letter", "A message could not be delivered"),
                            ("audit", "The audit log does not verify"),
                            ("sync_gap", "A sync of a connector is missing pages"),
                            (
                                "tool_held",
                                "An MCP server has changed a tool, which is held until you accept the change",
                            ),
                        ]
                    ),
                ),
                ("operation", models.UUIDField(null=True)),
                ("approval", models.UUIDField(null=True)),
                ("created_at", models.DateTimeField()),
                ("read_at", models.DateTimeField(null=True)),
                ("mail_at", models.DateTimeField(null=True)),
                ("for_digest", models.BooleanField(default=False)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notifications",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "notification",
                "verbose_name_plural": "notifications",
            },
        ),
        migrations.CreateModel(
            name="Strikes",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account", models.TextField()),
                ("scope", models.TextField()),
                ("left", models.PositiveSmallIntegerField()),
                ("until", models.DateTimeField(db_index=True)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("account", "scope"), name="one_count_per_scope")],
            },
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                condition=models.Q(("sso_subject", ""), _negated=True), fields=("sso_subject",), name="one_per_subject"
            ),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(fields=["user", "-id"], name="notification_newest"),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(condition=models.Q(("read_at", None)), fields=["user"], name="notification_unread"),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("mail_at__isnull", False)), fields=["mail_at"], name="notification_to_mail"
            ),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("for_digest", True)), fields=["user"], name="notification_for_digest"
            ),
        ),
    ]
