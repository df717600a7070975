from django.db import migrations

from opsconsole.store.cache import watch

FORGET = """
CREATE FUNCTION events_forget() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM events_outbox WHERE id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER forget AFTER INSERT ON events_outbox FOR EACH ROW EXECUTE FUNCTION events_forget();
"""


class Migration(migrations.Migration):
    dependencies = [("events", "0001_initial"), ("store", "0002_restamp")]
    operations = [watch("events_subscription"), migrations.RunSQL(FORGET, "DROP FUNCTION events_forget CASCADE")]
