from django.db import migrations

from opsconsole.store.cache import watch

# Triggers, so that no route to a contract can forget. Most run once a statement, whatever the number of rows.
FUNCTIONS = """
CREATE FUNCTION legalops_outdate(contracts bigint[]) RETURNS void LANGUAGE sql AS $$
    INSERT INTO legalops_outlook (contract_id, outdated_on) SELECT DISTINCT unnest(contracts), date '0001-01-01'
    ON CONFLICT (contract_id) DO UPDATE SET outdated_on = excluded.outdated_on;
    INSERT INTO legalops_recheck (operation)
    SELECT operation.id FROM legalops_contract contract
    JOIN operations_operation operation ON operation.subject = contract.number AND operation.subject <> ''
    WHERE contract.id = ANY(contracts) AND operation.state = 'awaiting_approval' AND operation.ended_at IS NULL
$$;
CREATE FUNCTION legalops_contracts_added() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO legalops_outlook (contract_id, outdated_on, group_id) SELECT id, date '0001-01-01', group_id FROM changed;
    RETURN NULL;
END $$;
CREATE FUNCTION legalops_contracts_changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM legalops_outdate(array_agg(id)) FROM changed HAVING count(*) > 0;
    RETURN NULL;
END $$;
CREATE FUNCTION legalops_contract_moved() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    UPDATE legalops_outlook SET group_id = NEW.group_id WHERE contract_id = NEW.id;
    RETURN NULL;
END $$;
CREATE FUNCTION legalops_parts_changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM legalops_outdate(array_agg(contract_id)) FROM changed HAVING count(*) > 0;
    RETURN NULL;
END $$;
CREATE FUNCTION legalops_clauses_changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO legalops_recheck (operation)
    SELECT operation.id FROM changed JOIN legalops_contract contract ON contract.id = changed.contract_id
    JOIN operations_operation operation ON operation.subject = contract.number AND operation.subject <> ''
    WHERE operation.state = 'awaiting_approval' AND operation.ended_at IS NULL;
    RETURN NULL;
END $$;
CREATE FUNCTION legalops_settings_changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    UPDATE legalops_outlook SET outdated_on = date '0001-01-01' WHERE status IN ('open', 'urgent', 'missed');
    RETURN NULL;
END $$;
"""
TRIGGERS = """
CREATE TRIGGER added AFTER INSERT ON legalops_contract REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_contracts_added();
CREATE TRIGGER changed AFTER UPDATE ON legalops_contract REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_contracts_changed();
CREATE TRIGGER moved AFTER UPDATE ON legalops_contract FOR EACH ROW WHEN (OLD.group_id IS DISTINCT FROM NEW.group_id)
    EXECUTE FUNCTION legalops_contract_moved();
CREATE TRIGGER added AFTER INSERT ON legalops_renewaldecision REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_parts_changed();
CREATE TRIGGER added AFTER INSERT ON legalops_service REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_parts_changed();
CREATE TRIGGER changed AFTER UPDATE ON legalops_service REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_parts_changed();
CREATE TRIGGER added AFTER INSERT ON legalops_clause REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_clauses_changed();
CREATE TRIGGER changed AFTER UPDATE ON legalops_clause REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_clauses_changed();
CREATE TRIGGER removed AFTER DELETE ON legalops_clause REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION legalops_clauses_changed();
"""
# Saving the same settings again must not send the whole register through the scan, and the agent back to waiting.
SETTINGS_TRIGGERS = """
CREATE TRIGGER added AFTER INSERT ON legalops_settings EXECUTE FUNCTION legalops_settings_changed();
CREATE TRIGGER changed AFTER UPDATE ON legalops_settings FOR EACH ROW
    WHEN ((OLD.task_lead_days, OLD.propose_days) <> (NEW.task_lead_days, NEW.propose_days))
    EXECUTE FUNCTION legalops_settings_changed();
"""
DROP = """
DROP FUNCTION legalops_outdate, legalops_contracts_added, legalops_contracts_changed, legalops_contract_moved,
    legalops_parts_changed, legalops_clauses_changed, legalops_settings_changed CASCADE
"""


class Migration(migrations.Migration):
    dependencies = [("legalops", "0001_initial"), ("operations", "0001_initial"), ("store", "0002_restamp")]
    operations = [
        watch("legalops_settings", "legalops_provider"),
        migrations.RunSQL(FUNCTIONS + TRIGGERS + SETTINGS_TRIGGERS, DROP),
    ]
