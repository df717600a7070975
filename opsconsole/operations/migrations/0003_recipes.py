import django.contrib.postgres.fields
from django.db import migrations, models

from opsconsole.store.cache import watch

KINDS = [
    ("request", "Idempotency key"),
    ("derived", "Idempotency key derived from content"),
    ("business", "Business key"),
    ("content", "Content"),
    ("lookalike", "Look-alike key"),
    ("rejection", "Rejection"),
]

# Whoever stores a recipe takes the lock alone. So an operation either commits before the recipe, and is given its key
# with the other earlier ones, or sees the recipe here and is proposed again.
CHECK_RECIPES = """
CREATE FUNCTION operations_check_recipes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('operations.recipe'));
    IF NEW.recipes < (SELECT count(*) FROM operations_recipe WHERE tool = NEW.tool) THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'recipes_changed';
    END IF;
    RETURN NEW;
END $$
"""
ON_INSERT = """
CREATE TRIGGER check_recipes BEFORE INSERT ON operations_operation
FOR EACH ROW WHEN (NEW.recipes IS NOT NULL) EXECUTE FUNCTION operations_check_recipes()
"""


class Migration(migrations.Migration):
    dependencies = [("operations", "0002_watch_and_unlogged_allowance")]
    operations = [
        migrations.AlterField("key", "kind", models.TextField(choices=KINDS, verbose_name="kind")),
        migrations.AlterField("key", "generation", models.IntegerField(null=True, verbose_name="generation")),
        migrations.AddField("operation", "recipes", models.IntegerField(null=True)),
        migrations.CreateModel(
            name="Recipe",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("tool", models.TextField()),
                ("kind", models.TextField(choices=KINDS)),
                ("names", django.contrib.postgres.fields.ArrayField(base_field=models.TextField())),
                ("reached", models.UUIDField(null=True)),
                ("ready", models.BooleanField(default=False)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("tool", "kind", "names"), name="recipe_known_once")]
            },
        ),
        watch("operations_recipe"),
        migrations.RunSQL([CHECK_RECIPES, ON_INSERT], ["DROP FUNCTION operations_check_recipes CASCADE"]),
    ]
