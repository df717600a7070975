from django.db import migrations, models
from django.db.models.functions import MD5, Cast

import approvals.panel
import opsconsole.store.fields

FILL = """
UPDATE approvals_approval AS approval SET told_stage = 1, panel = jsonb_build_object(
    'quorums', jsonb_build_array(jsonb_build_object('group', "group", 'approvals', quorum, 'stage', 1)),
    'named', named,
    'excluded', excluded,
    'votes', ARRAY(
        SELECT jsonb_build_object('user', user_id, 'manager', coalesce(on_behalf_of_id, user_id), 'stage', 1)
        FROM (
            SELECT * FROM approvals_decision WHERE approval_id = approval.id AND approves ORDER BY at DESC
            LIMIT CASE WHEN approval.state = 'open' THEN approval.quorum - 1 END  -- a decision fills the last seat
        ) AS latest ORDER BY at
    )
)
"""


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_watch")]
    operations = [
        migrations.AddField("approval", "panel", opsconsole.store.fields.StructField(default=approvals.panel.Panel)),
        migrations.AddField("approval", "told_stage", models.IntegerField(null=True)),
        migrations.RunSQL(FILL),
        migrations.RemoveConstraint("approval", "approval_needs_somebody"),
        *(migrations.RemoveField("approval", name) for name in ("group", "named", "excluded", "quorum")),
        migrations.AddIndex(
            "approval",
            models.Index(
                MD5(Cast("panel", models.TextField())), name="approval_panel", condition=models.Q(state="open")
            ),
        ),
        migrations.AddConstraint(
            "approval",
            models.CheckConstraint(
                name="approval_needs_somebody",
                condition=models.Q(panel__quorums__0__has_key="approvals", panel__quorums__0__approvals__gte=1),
            ),
        ),
    ]
