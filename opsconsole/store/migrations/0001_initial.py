from django.db import migrations, models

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
    initial = True
    dependencies = [("auth", "0012_alter_user_first_name_max_length")]
    operations = [
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("stamp", models.UUIDField()),
                ("secret_check", models.TextField(db_default="")),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", True)), name="revision_one_row")]
            },
        ),
        migrations.RunSQL([RESTAMP], ["DROP FUNCTION store_restamp"]),
        watch("auth_group"),
    ]
