import django.db.models.deletion
from django.db import migrations, models

ADDED = """
CREATE OR REPLACE FUNCTION legalops_contracts_added() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO legalops_outlook (contract_id, outdated_on{group}) SELECT id, date '0001-01-01'{group} FROM changed;
    RETURN NULL;
END $$;
"""
CREATE = """
CREATE FUNCTION legalops_contract_moved() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    UPDATE legalops_outlook SET group_id = NEW.group_id WHERE contract_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER moved AFTER UPDATE ON legalops_contract FOR EACH ROW WHEN (OLD.group_id IS DISTINCT FROM NEW.group_id)
    EXECUTE FUNCTION legalops_contract_moved();

UPDATE legalops_outlook SET group_id = contract.group_id FROM legalops_contract contract WHERE contract.id = contract_id;
"""
DROP = "DROP FUNCTION legalops_contract_moved CASCADE;"


class Migration(migrations.Migration):
    dependencies = [("auth", "0012_alter_user_first_name_max_length"), ("legalops", "0008_cells_as_written")]
    operations = [
        migrations.AddField(
            model_name="outlook",
            name="group",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="auth.group",
            ),
        ),
        migrations.RunSQL(ADDED.format(group=", group_id") + CREATE, ADDED.format(group="") + DROP),
    ]
