from django.db import migrations

from opsconsole.store.cache import watch

RESTAMP = """
CREATE FUNCTION store_restamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO store_revision (id, stamp) VALUES (true, gen_random_uuid())
    ON CONFLICT (id) DO UPDATE SET stamp = excluded.stamp;
    RETURN NULL;
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("store", "0001_initial"), ("auth", "0012_alter_user_first_name_max_length")]
    operations = [migrations.RunSQL([RESTAMP], ["DROP FUNCTION store_restamp"]), watch("auth_group")]
