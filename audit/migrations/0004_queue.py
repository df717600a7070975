from django.db import migrations

QUEUE = [
    """CREATE FUNCTION audit_enqueue() RETURNS trigger LANGUAGE plpgsql AS $$
       BEGIN INSERT INTO audit_pending (entries) SELECT array_agg(id) FROM added HAVING count(*) > 0; RETURN NULL; END
       $$""",
    """CREATE TRIGGER queued AFTER INSERT ON audit_entry REFERENCING NEW TABLE AS added
       EXECUTE FUNCTION audit_enqueue()""",
    """INSERT INTO audit_pending (entries) SELECT array_agg(id ORDER BY id)
       FROM (SELECT id, row_number() OVER (ORDER BY id) / 16 AS part FROM audit_entry) earlier
       GROUP BY part ORDER BY part""",
]
STORAGE = [
    "CREATE INDEX batch_span ON audit_batch USING gist (int8range(earliest, latest, '[]'))",
    "CREATE INDEX entry_erasures ON audit_entry (id) WHERE action = 'audit.erased'",
    # Hashes do not compress.
    "ALTER TABLE audit_batch ALTER entries SET STORAGE EXTERNAL, ALTER hashes SET STORAGE EXTERNAL, "
    "ALTER tags SET STORAGE EXTERNAL",
]
PROTECT = [
    f"CREATE TRIGGER never_changed BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} EXECUTE FUNCTION audit_refuse()"
    for table in ("audit_batch", "audit_node")
]


class Migration(migrations.Migration):
    dependencies = [("audit", "0003_tree")]
    operations = [
        migrations.RunSQL(QUEUE, "DROP FUNCTION audit_enqueue CASCADE"),
        migrations.RunSQL(STORAGE, "DROP INDEX batch_span, entry_erasures"),
        migrations.RunSQL(PROTECT, [f"DROP TRIGGER never_changed ON audit_{table}" for table in ("batch", "node")]),
    ]
