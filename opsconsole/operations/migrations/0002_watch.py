from django.db import migrations

from opsconsole.store.cache import watch


class Migration(migrations.Migration):
    dependencies = [("operations", "0001_initial"), ("store", "0001_initial")]
    operations = [
        watch(
            "operations_agent",
            "operations_agent_acts_for",
            "operations_agent_groups",
            "operations_token",
            "operations_pause",
        ),
        migrations.RunSQL("ALTER TABLE operations_allowance SET UNLOGGED", migrations.RunSQL.noop),
    ]
