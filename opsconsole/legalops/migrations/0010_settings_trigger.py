from django.db import migrations

# Saving the same settings again must not send the whole register through the scan, and the agent back to waiting.
CREATE = """
DROP TRIGGER changed ON legalops_settings;
CREATE TRIGGER added AFTER INSERT ON legalops_settings EXECUTE FUNCTION legalops_settings_changed();
CREATE TRIGGER changed AFTER UPDATE ON legalops_settings FOR EACH ROW
    WHEN ((OLD.task_lead_days, OLD.propose_days) <> (NEW.task_lead_days, NEW.propose_days))
    EXECUTE FUNCTION legalops_settings_changed();
"""
DROP = """
DROP TRIGGER added ON legalops_settings;
CREATE OR REPLACE TRIGGER changed AFTER INSERT OR UPDATE OF task_lead_days, propose_days ON legalops_settings
    EXECUTE FUNCTION legalops_settings_changed();
"""


class Migration(migrations.Migration):
    dependencies = [("legalops", "0009_outlook_group")]
    operations = [migrations.RunSQL(CREATE, DROP)]
