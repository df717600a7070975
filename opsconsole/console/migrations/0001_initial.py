import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Figure",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("day", models.DateField()),
                ("group", models.TextField(blank=True)),
                ("interested", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField())),
                ("state", models.TextField()),
                ("wait", models.SmallIntegerField(null=True)),
                ("number", models.IntegerField()),
                ("counted_at", models.DateTimeField()),
            ],
        ),
    ]
