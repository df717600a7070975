import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("outbox", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Partition",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("expected", models.IntegerField(null=True)),
                ("problem", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Connector",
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
                ("path", models.CharField(max_length=1000, verbose_name="path")),
                (
                    "partitions",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=100),
                        blank=True,
                        default=list,
                        size=1000,
                        verbose_name="partitions",
                    ),
                ),
                (
                    "page_size",
                    models.IntegerField(
                        default=50,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="rows on a page",
                    ),
                ),
                (
                    "first_page",
                    models.IntegerField(
                        default=0,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="number of the first page",
                    ),
                ),
                (
                    "max_pages",
                    models.IntegerField(
                        default=4000,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(20000),
                        ],
                        verbose_name="most pages in a partition",
                    ),
                ),
                (
                    "items",
                    models.CharField(blank=True, default="items", max_length=200, verbose_name="key of the rows"),
                ),
                (
                    "total",
                    models.CharField(blank=True, default="total", max_length=200, verbose_name="key of the row count"),
                ),
                ("next", models.CharField(blank=True, max_length=200, verbose_name="key of the next cursor or link")),
                (
                    "quota_calls",
                    models.IntegerField(
                        default=8,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100000),
                        ],
                        verbose_name="calls in the quota",
                    ),
                ),
                (
                    "quota_seconds",
                    models.FloatField(
                        default=60,
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="seconds of the quota",
                    ),
                ),
                (
                    "retries",
                    models.IntegerField(
                        default=5,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="retries for a page",
                    ),
                ),
                (
                    "every_minutes",
                    models.IntegerField(
                        default=0,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(525600),
                        ],
                        verbose_name="minutes between runs",
                    ),
                ),
                ("allow_empty", models.BooleanField(default=False, verbose_name="a partition may lose all its rows")),
                ("sink", models.CharField(default="contracts", max_length=64, verbose_name="rows are")),
                ("columns", models.JSONField(blank=True, default=dict, verbose_name="columns")),
                (
                    "date_order",
                    models.CharField(
                        blank=True,
                        choices=[("dmy", "Day first"), ("mdy", "Month first")],
                        max_length=3,
                        verbose_name="date order",
                    ),
                ),
                (
                    "group",
                    models.CharField(blank=True, max_length=150, verbose_name="group of the rows that name none"),
                ),
                (
                    "destination",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="outbox.destination",
                        verbose_name="destination",
                    ),
                ),
            ],
            options={
                "verbose_name": "connector",
                "verbose_name_plural": "connectors",
            },
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField(db_index=True)),
                ("cells", models.JSONField()),
                (
                    "partition",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="connectors.partition"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Sync",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("signature", models.TextField()),
                (
                    "state",
                    models.TextField(
                        choices=[("running", "Running"), ("incomplete", "Incomplete"), ("complete", "Complete")],
                        default="incomplete",
                    ),
                ),
                ("runs", models.IntegerField(default=0)),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("message", models.UUIDField(null=True)),
                ("flagged", models.BooleanField(default=False)),
                ("learned", models.JSONField(default=dict)),
                (
                    "connector",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="syncs", to="connectors.connector"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="partition",
            name="sync",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="partitions", to="connectors.sync"
            ),
        ),
        migrations.CreateModel(
            name="Page",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("position", models.TextField(blank=True)),
                (
                    "state",
                    models.TextField(
                        choices=[("pending", "Pending"), ("done", "Done"), ("failed", "Failed")], default="pending"
                    ),
                ),
                ("due_at", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("lost", models.IntegerField(default=0)),
                ("rows", models.IntegerField(default=0)),
                ("problem", models.TextField(blank=True)),
                ("unreadable", models.BooleanField(default=False)),
                (
                    "partition",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pages",
                        to="connectors.partition",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "pending")), fields=["partition", "number"], name="page_pending"
                    )
                ],
                "constraints": [models.UniqueConstraint(fields=("partition", "number"), name="page_once")],
            },
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("destination", models.TextField()),
                ("message", models.UUIDField(null=True, unique=True)),
                ("ended_at", models.DateTimeField()),
                (
                    "partition",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="calls", to="connectors.partition"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["destination", "ended_at"], name="call_recent")],
            },
        ),
        migrations.AddConstraint(
            model_name="sync",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "running")), fields=("connector",), name="sync_one_running"
            ),
        ),
    ]
