from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("stamp", models.UUIDField()),
                ("secret_check", models.TextField(db_default="")),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", True)), name="revision_one_row")],
            },
        ),
    ]
