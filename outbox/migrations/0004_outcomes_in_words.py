from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("outbox", "0003_ordering_keys")]

    operations = [
        migrations.AlterField(
            model_name="attempt",
            name="outcome",
            field=models.TextField(
                choices=[
                    ("applied", "Took effect"),
                    ("not_applied", "Did not go through"),
                    ("refused", "Refused"),
                    ("unknown", "Outcome unknown"),
                ],
                verbose_name="outcome",
            ),
        ),
    ]
