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
]


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]
    operations = [migrations.RunSQL(PROTECT, "DROP FUNCTION audit_refuse CASCADE")]
