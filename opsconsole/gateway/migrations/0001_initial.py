import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("outbox", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="McpServer",
            fields=[
                (
                    "destination",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="outbox.destination",
                        verbose_name="destination",
                    ),
                ),
                (
                    "path",
                    models.CharField(
                        blank=True,
                        max_length=500,
                        validators=[
                            django.core.validators.RegexValidator(
                                '\\A/[!\\"$-z|~]*\\Z', "Start with / and use ASCII, with no spaces, # or braces."
                            )
                        ],
                        verbose_name="path",
                    ),
                ),
                ("listing", models.TextField(default="{}", editable=False)),
                ("checked_at", models.DateTimeField(editable=False, null=True, verbose_name="last checked")),
                ("problem", models.TextField(blank=True, editable=False, verbose_name="problem")),
                (
                    "approver_group",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                        verbose_name="approver group",
                    ),
                ),
            ],
            options={
                "verbose_name": "MCP server",
                "verbose_name_plural": "MCP servers",
            },
        ),
        migrations.CreateModel(
            name="Declaration",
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
                ("version", models.IntegerField(default=1, editable=False, verbose_name="version")),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                ("description", models.TextField(blank=True, max_length=4000, verbose_name="description")),
                (
                    "risk",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")],
                        default="high",
                        max_length=10,
                        verbose_name="risk",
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
                    "business_key",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, verbose_name="business key"
                    ),
                ),
                ("repeatable", models.BooleanField(default=False, verbose_name="repeatable")),
                ("title", models.CharField(blank=True, max_length=200, verbose_name="title")),
                ("subject", models.CharField(blank=True, max_length=200, verbose_name="subject")),
                ("schema", models.TextField(verbose_name="schema")),
                ("steps", models.TextField(verbose_name="steps")),
                ("remote_name", models.TextField(blank=True, editable=False)),
                ("accepted", models.TextField(blank=True, editable=False)),
                ("held", models.TextField(blank=True, editable=False)),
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
                (
                    "server",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="declarations",
                        to="gateway.mcpserver",
                    ),
                ),
            ],
            options={
                "verbose_name": "tool",
                "verbose_name_plural": "tools",
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("risk", "low"), ("approver_group__isnull", False), _connector="OR"),
                        name="risky_tool_has_approvers",
                    )
                ],
            },
        ),
    ]
