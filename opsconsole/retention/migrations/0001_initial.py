from django.db import migrations, models

import opsconsole.retention.models
import opsconsole.store.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("scope", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.UUIDField(default=opsconsole.store.fields.new_id, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("operation", "An operation, by its id"),
                            ("user", "A user of the console, by username"),
                            ("text", "Somebody else, by a name or an address"),
                            ("subject", "A subject, such as a contract's number"),
                        ]
                    ),
                ),
                ("target", models.TextField()),
                ("reason", models.TextField()),
                ("placed_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Retention",
            fields=[
                ("id", models.PositiveSmallIntegerField(default=1, editable=False, primary_key=True, serialize=False)),
                (
                    "low_months",
                    models.IntegerField(
                        default=0, validators=[opsconsole.retention.models.validate_months], verbose_name="low risk"
                    ),
                ),
                (
                    "medium_months",
                    models.IntegerField(
                        default=0,
                        validators=[opsconsole.retention.models.validate_months],
                        verbose_name="medium risk",
                    ),
                ),
                (
                    "high_months",
                    models.IntegerField(
                        default=0, validators=[opsconsole.retention.models.validate_months], verbose_name="high risk"
                    ),
                ),
                (
                    "other_months",
                    models.IntegerField(
                        default=0,
                        validators=[opsconsole.retention.models.validate_months],
                        verbose_name="refused proposals and sent notifications",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", 1)), name="one_row_of_retention"),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("low_months", 0), ("low_months__gte", 6), _connector="OR"),
                            models.Q(("medium_months", 0), ("medium_months__gte", 6), _connector="OR"),
                            models.Q(("high_months", 0), ("high_months__gte", 6), _connector="OR"),
                            models.Q(("other_months", 0), ("other_months__gte", 6), _connector="OR"),
                        ),
                        name="retention_lasts_six_months",
                    ),
                ],
            },
        ),
    ]
