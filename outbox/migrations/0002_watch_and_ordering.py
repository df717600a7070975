from django.db import migrations

from opsconsole.store.cache import watch

# Under the key's lock each query sees every earlier commit, so a message that joins a line as its first one leaves is
# either found by the leaver or finds the line empty. A plan made while the table was empty must still use the index.
LINES = """
CREATE FUNCTION outbox_join_line() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(NEW.ordering_key, 0));
    SELECT place + 1 INTO NEW.place FROM outbox_message WHERE ordering_key = NEW.ordering_key ORDER BY place DESC LIMIT 1;
    IF FOUND THEN NEW.due_at = NULL; ELSE NEW.place = 1; END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION outbox_leave_line() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(OLD.ordering_key, 0));
    UPDATE outbox_message SET due_at = created_at
    WHERE id = (SELECT id FROM outbox_message WHERE ordering_key = OLD.ordering_key ORDER BY place LIMIT 1)
        AND num_nonnulls(due_at, lease_until, dead_at) = 0;
    RETURN NULL;
END $$;

CREATE TRIGGER join_line BEFORE INSERT ON outbox_message
FOR EACH ROW WHEN (NEW.ordering_key IS NOT NULL) EXECUTE FUNCTION outbox_join_line();
CREATE TRIGGER leave_line AFTER DELETE ON outbox_message
FOR EACH ROW WHEN (OLD.ordering_key IS NOT NULL) EXECUTE FUNCTION outbox_leave_line();
"""


class Migration(migrations.Migration):
    dependencies = [("outbox", "0001_initial"), ("store", "0002_restamp")]
    operations = [
        watch("outbox_destination"),
        migrations.RunSQL(LINES, "DROP FUNCTION outbox_join_line, outbox_leave_line CASCADE"),
    ]
