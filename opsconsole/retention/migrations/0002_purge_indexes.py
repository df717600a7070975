"""Without these, each batch of a purge would read whole tables. An accepted proposal and its steps are in none."""

from django.db import migrations

INDEXES = {
    "entry_refusal_kept": "audit_entry (at) WHERE action = 'proposal.refused' AND details IS NOT NULL",
    "attempt_loose_kept": "outbox_attempt (ended_at) WHERE subject IS NULL AND summary <> '[erased]'",
    "attempt_proving": "outbox_attempt (id) WHERE topic = 'lookup_proof'",
}


class Migration(migrations.Migration):
    dependencies = [("maintenance", "0001_initial"), ("audit", "0001_initial"), ("outbox", "0001_initial")]

    operations = [
        migrations.RunSQL(f"CREATE INDEX {name} ON {rows}", f"DROP INDEX {name}") for name, rows in INDEXES.items()
    ]
