import json

import django.core.validators
from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models
from msgspec.structs import replace

from opsconsole.tools import Quorum


def ask_the_rules_groups(apps, _schema_editor):
    """Open work keeps its plan and its approvals, and now also waits for each group that one of its rules names."""
    ruled = apps.get_model("operations", "Operation").objects.filter(ended_at=None, shown__contains='"rulings":')
    for operation in ruled.select_related("approval").iterator(chunk_size=100):
        wanted = {}
        for ruling in json.loads(operation.shown).get("rulings", ()):
            if (group := ruling.get("group")) and group != operation.group:
                wanted[group] = max(wanted.get(group, 1), ruling.get("approvals", 1))
        operation.approver_groups = sorted(wanted)
        operation.save(update_fields=["approver_groups"])
        approval = operation.approval
        if wanted and approval and approval.state == "open" and not operation.progress.undoing:
            added = [Quorum(group, wanted[group]) for group in operation.approver_groups]
            approval.panel = replace(approval.panel, quorums=(*approval.panel.quorums, *added))
            approval.told_stage = None  # so that the sweep tells them
            approval.save(update_fields=["panel", "told_stage"])


class Migration(migrations.Migration):
    dependencies = [("operations", "0003_recipes"), ("approvals", "0003_panel")]
    operations = [
        migrations.AddField("operation", "approver_groups", ArrayField(models.TextField(), default=list)),
        migrations.AddField(
            "rule",
            "stage",
            models.IntegerField(
                default=1,
                validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(10)],
                verbose_name="stage",
            ),
        ),
        migrations.AddField("rule", "currency", models.CharField(blank=True, max_length=20, verbose_name="currency")),
        migrations.AddField("cap", "currency", models.CharField(blank=True, max_length=20, verbose_name="currency")),
        migrations.AddField("capuse", "currency", models.TextField(null=True)),
        migrations.RunPython(ask_the_rules_groups),
    ]
