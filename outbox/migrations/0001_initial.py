import django.core.validators
import django.db.models.constraints
from django.db import migrations, models

import opsconsole.store.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                ("message", models.UUIDField()),
                ("subject", models.UUIDField(db_index=True, null=True)),
                ("topic", models.TextField(verbose_name="topic")),
                ("destination", models.TextField(verbose_name="destination")),
                ("payload", models.JSONField(default=dict)),
                ("number", models.IntegerField(verbose_name="number")),
                ("started_at", models.DateTimeField(verbose_name="started")),
                ("ended_at", models.DateTimeField(verbose_name="ended")),
                ("request", models.TextField(blank=True, verbose_name="sent")),
                (
                    "outcome",
                    models.TextField(
                        choices=[
                            ("applied", "Took effect"),
                            ("not_applied", "Did not go through"),
                            ("refused", "Refused"),
                            ("unknown", "Outcome unknown"),
                        ],
                        verbose_name="outcome",
                    ),
                ),
                ("summary", models.TextField(verbose_name="summary")),
                ("reply", models.TextField(blank=True, verbose_name="reply")),
                ("late", models.BooleanField(default=False, verbose_name="late")),
            ],
            options={
                "verbose_name": "attempt",
                "verbose_name_plural": "attempts",
            },
        ),
        migrations.CreateModel(
            name="Breaker",
            fields=[
                ("destination", models.TextField(primary_key=True, serialize=False, verbose_name="destination")),
                ("failures", models.IntegerField(default=0, verbose_name="failures in a row")),
                ("last_failure", models.TextField(blank=True, verbose_name="last failure")),
                ("opened_at", models.DateTimeField(null=True, verbose_name="open since")),
                ("probe_at", models.DateTimeField(null=True, verbose_name="next probe")),
                ("probing", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name": "breaker",
                "verbose_name_plural": "breakers",
            },
        ),
        migrations.CreateModel(
            name="Destination",
            fields=[
                (
                    "name",
                    models.CharField(
                        max_length=64,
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
                ("url", models.CharField(blank=True, max_length=2000, verbose_name="address")),
                ("allow_private", models.BooleanField(default=False, verbose_name="allow private addresses")),
                (
                    "health_path",
                    models.CharField(
                        blank=True,
                        max_length=500,
                        validators=[django.core.validators.RegexValidator("\\A/[!-~]*\\Z")],
                        verbose_name="health path",
                    ),
                ),
                (
                    "credential_header",
                    models.CharField(
                        default="Authorization",
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z][A-Za-z0-9_-]*\\Z", "This is not the name of an HTTP header."
                            )
                        ],
                        verbose_name="credential header",
                    ),
                ),
                (
                    "credential_env",
                    models.CharField(
                        blank=True, max_length=100, verbose_name="environment variable with the credential"
                    ),
                ),
                ("encrypted_credential", models.TextField(blank=True, editable=False)),
                (
                    "timeout_seconds",
                    models.FloatField(
                        default=10,
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(600),
                        ],
                        verbose_name="timeout in seconds",
                    ),
                ),
                (
                    "settle_seconds",
                    models.FloatField(
                        default=120,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(604800),
                        ],
                        verbose_name="settle window in seconds",
                    ),
                ),
                (
                    "max_attempts",
                    models.IntegerField(
                        default=10,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="most attempts",
                    ),
                ),
                (
                    "backoff_seconds",
                    models.FloatField(
                        default=5,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                        verbose_name="first backoff in seconds",
                    ),
                ),
                (
                    "breaker_failures",
                    models.IntegerField(
                        default=5,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="failures that open the breaker",
                    ),
                ),
                (
                    "breaker_reset_seconds",
                    models.FloatField(
                        default=30,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="seconds before a probe",
                    ),
                ),
                (
                    "concurrency",
                    models.IntegerField(
                        default=64,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(256),
                        ],
                        verbose_name="calls at once, per worker",
                    ),
                ),
            ],
            options={
                "verbose_name": "destination",
                "verbose_name_plural": "destinations",
            },
        ),
        migrations.CreateModel(
            name="Pulse",
            fields=[
                ("duty", models.TextField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                ("topic", models.TextField(verbose_name="topic")),
                ("destination", models.TextField(verbose_name="destination")),
                ("subject", models.UUIDField(null=True)),
                ("ordering_key", models.TextField(null=True)),
                ("place", models.BigIntegerField(null=True)),
                ("payload", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("due_at", models.DateTimeField(null=True, verbose_name="due")),
                ("held", models.TextField(blank=True, verbose_name="waiting for")),
                ("started_at", models.DateTimeField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("probe", models.BooleanField(default=False)),
                ("tries", models.IntegerField(default=0, verbose_name="tries")),
                ("spent", models.IntegerField(default=0)),
                ("dead_at", models.DateTimeField(null=True, verbose_name="given up")),
                ("error", models.TextField(blank=True, verbose_name="error")),
                ("flagged", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name": "message",
                "verbose_name_plural": "messages",
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["destination", "due_at"],
                        name="message_due",
                    ),
                    models.Index(
                        condition=models.Q(("due_at__isnull", False), ("held", "")),
                        fields=["destination"],
                        name="message_not_held",
                    ),
                    models.Index(
                        condition=models.Q(("lease_until__isnull", False)),
                        fields=["lease_until"],
                        name="message_leased",
                    ),
                    models.Index(
                        condition=models.Q(("dead_at__isnull", False)), fields=["dead_at"], name="message_dead"
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        deferrable=django.db.models.constraints.Deferrable["IMMEDIATE"],
                        fields=("subject",),
                        name="message_per_subject",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("dead_at", None), ("due_at__isnull", False), ("lease_until", None)),
                            models.Q(
                                ("due_at", None),
                                models.Q(
                                    ("lease_until__isnull", False),
                                    ("dead_at__isnull", False),
                                    ("ordering_key__isnull", False),
                                    _connector="OR",
                                ),
                            ),
                            _connector="OR",
                        ),
                        name="message_due_leased_dead_or_in_line",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("ordering_key__isnull", False)),
                        fields=("ordering_key", "place"),
                        name="message_place",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(
                            ("ordering_key__isnull", False),
                            models.Q(("dead_at", None), ("due_at", None), ("lease_until", None), _negated=True),
                        ),
                        fields=("ordering_key",),
                        name="message_first_in_line",
                    ),
                ],
            },
        ),
    ]
