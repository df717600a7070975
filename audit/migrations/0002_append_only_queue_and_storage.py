from django.db import migrations

PROTECT = [
    """CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
       BEGIN RAISE EXCEPTION 'The audit log is append-only'; END $$""",
    "CREATE TRIGGER never_deleted BEFORE DELETE ON audit_entry EXECUTE FUNCTION audit_refuse()",
    "CREATE TRIGGER never_truncated BEFORE TRUNCATE ON audit_entry EXECUTE FUNCTION audit_refuse()",
    """CREATE TRIGGER only_erased BEFORE UPDATE ON audit_entry FOR EACH ROW
       WHEN (NEW.details IS NOT NULL OR NEW.salt IS NOT NULL
             OR to_jsonb(NEW) - 'details' - 'salt' <> to_jsonb(OLD) - 'details' - 'salt')
       EXECUTE FUNCTION audit_refuse()""",
    "CREATE TRIGGER never_changed BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_batch EXECUTE FUNCTION audit_refuse()",
    "CREATE TRIGGER never_changed BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_node EXECUTE FUNCTION audit_refuse()",
]
QUEUE = [
    """CREATE FUNCTION audit_enqueue() RETURNS trigger LANGUAGE plpgsql AS $$
       BEGIN INSERT INTO audit_pending (entries) SELECT array_agg(id) FROM added HAVING count(*) > 0; RETURN NULL; END
       $$""",
    """CREATE TRIGGER queued AFTER INSERT ON audit_entry REFERENCING NEW TABLE AS added
       EXECUTE FUNCTION audit_enqueue()""",
]
STORAGE = [
    "CREATE INDEX batch_span ON audit_batch USING gist (int8range(earliest, latest, '[]'))",
    "CREATE INDEX entry_erasures ON audit_entry (id) WHERE action = 'audit.erased'",
    # Hashes do not compress.
    "ALTER TABLE audit_batch ALTER entries SET STORAGE EXTERNAL, ALTER hashes SET STORAGE EXTERNAL, "
    "ALTER tags SET STORAGE EXTERNAL",
]


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]
    operations = [
        migrations.RunSQL(PROTECT, "DROP FUNCTION audit_refuse CASCADE"),
        migrations.RunSQL(QUEUE, "DROP FUNCTION audit_enqueue CASCADE"),
        migrations.RunSQL(STORAGE, "DROP INDEX batch_span, entry_erasures"),
    ]
