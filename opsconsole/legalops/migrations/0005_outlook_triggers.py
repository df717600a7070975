from django.db import migrations

# Triggers, so that no route to a contract can forget. They run once a statement, whatever the number of rows.
CREATE = """
CREATE FUNCTION legalops_outdate(contracts bigint[]) RETURNS void LANGUAGE sql AS $$
    INSERT INTO legalops_outlook (contract_id, outdated_on) SELECT DISTINCT unnest(contracts), date '0001-01-01'
    ON CONFLICT (contract_id) DO UPDATE SET outdated_on = excluded.outdated_on;
    INSERT INTO legalops_recheck (operation)
    SELECT operation.id FROM legalops_contract contract
    JOIN operations_operation operation ON operation.subject = contract.number AND operation.subject <> ''
    WHERE contract.id = ANY(contracts) AND operation.state = 'awaiting_approval' AND operation.ended_at IS NULL
$$;
CREATE FUNCTION legalops_contracts_added() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO legalops_outlook (contract_id, outdated_on) SELECT id, date '0001-01-01' FROM changed;
    RETURN NULL;
END $$;
CREATE FUNCTION legalops_contracts_changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM legalops_outdate(array_agg(id)) FROM changed HAVING count(*) > 0;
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

CREATE TRIGGER added AFTER INSERT ON legalops_contract REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_contracts_added();
CREATE TRIGGER changed AFTER UPDATE ON legalops_contract REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_contracts_changed();
CREATE TRIGGER added AFTER INSERT ON legalops_renewaldecision REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_parts_changed();
CREATE TRIGGER added AFTER INSERT ON legalops_clause REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_clauses_changed();
CREATE TRIGGER changed AFTER UPDATE ON legalops_clause REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION legalops_clauses_changed();
CREATE TRIGGER removed AFTER DELETE ON legalops_clause REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION legalops_clauses_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OF task_lead_days, propose_days ON legalops_settings
    EXECUTE FUNCTION legalops_settings_changed();

INSERT INTO legalops_outlook (contract_id, outdated_on) SELECT id, date '0001-01-01' FROM legalops_contract;
"""
DROP = """
DROP FUNCTION legalops_contracts_added, legalops_contracts_changed, legalops_parts_changed, legalops_clauses_changed,
    legalops_settings_changed, legalops_outdate CASCADE;
DELETE FROM legalops_outlook;
"""


class Migration(migrations.Migration):
    dependencies = [("legalops", "0004_renewals"), ("operations", "0007_derived_key")]
    operations = [migrations.RunSQL(CREATE, DROP)]
