from django.db import migrations, models

import audit.models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("start", models.BigIntegerField(primary_key=True, serialize=False)),
                ("entries", audit.models.IdsField()),
                ("hashes", models.BinaryField()),
                ("tags", models.BinaryField()),
                ("earliest", models.BigIntegerField()),
                ("latest", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "level", "index", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("level", models.SmallIntegerField()),
                ("index", models.BigIntegerField()),
                ("hash", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Pending",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("entries", audit.models.IdsField()),
                ("refused", models.BooleanField(db_default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField(verbose_name="time")),
                ("transaction", models.UUIDField(verbose_name="transaction")),
                ("operation", models.UUIDField(null=True, verbose_name="operation")),
                ("position", models.IntegerField(null=True, verbose_name="position")),
                ("action", models.TextField(verbose_name="action")),
                ("outcome", models.TextField(verbose_name="outcome")),
                ("actor", models.TextField(verbose_name="actor")),
                ("agent", models.BigIntegerField(null=True, verbose_name="agent")),
                ("leaf", models.TextField()),
                ("mac", models.TextField()),
                ("details", models.TextField(null=True)),
                ("salt", models.TextField(null=True)),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit entries",
                "constraints": [
                    models.UniqueConstraint(fields=("operation", "position"), name="entry_position"),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("operation", None), ("position", None)),
                            models.Q(("operation__isnull", False), ("position__isnull", False)),
                            _connector="OR",
                        ),
                        name="entry_of_operation_has_position",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Head",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("note", models.TextField()),
                ("frontier", models.BinaryField(default=b"")),
                ("generation", models.IntegerField(default=1)),
                ("signed_at", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", True)), name="one_head")],
            },
        ),
        migrations.CreateModel(
            name="Verdict",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("passed_at", models.DateTimeField(null=True)),
                ("passed_size", models.BigIntegerField(default=0)),
                ("problem", models.TextField(default="")),
                ("failed_at", models.DateTimeField(null=True)),
                ("told", models.BooleanField(default=True)),
                ("next_leaf", models.BigIntegerField(default=0)),
                ("next_id", models.UUIDField(null=True)),
                ("goal", models.BigIntegerField(null=True)),
                ("sent", models.TextField(default="")),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", True)), name="one_verdict")],
            },
        ),
    ]
