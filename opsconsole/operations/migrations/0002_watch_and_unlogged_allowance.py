from django.db import migrations

from opsconsole.store.cache import watch


class Migration(migrations.Migration):
    dependencies = [("operations", "0001_initial"), ("store", "0002_restamp")]
    operations = [
        watch(
            "operations_agent",
            "operations_agent_acts_for",
            "operations_agent_groups",
            "operations_token",
            "operations_pause",
            "operations_rule",
            "operations_rule_agents",
            "operations_cap",
            "operations_restore",
        ),
        migrations.RunSQL("ALTER TABLE operations_allowance SET UNLOGGED", migrations.RunSQL.noop),
    ]
