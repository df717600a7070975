import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("events", "0002_watch_and_forget")]
    operations = [
        migrations.AddField(
            model_name="subscription",
            name="retired_secrets",
            field=django.contrib.postgres.fields.ArrayField(models.TextField(), default=list, editable=False),
        ),
    ]
