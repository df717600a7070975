from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("operations", "0002_watch")]

    operations = [
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                name="operation_last_day",
                fields=["last_day"],
                condition=models.Q(ended_at=None, last_day__isnull=False),
            ),
        ),
    ]
