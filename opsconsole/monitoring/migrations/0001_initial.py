from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Total",
            fields=[
                ("series", models.TextField(primary_key=True, serialize=False)),
                ("value", models.FloatField()),
            ],
        ),
    ]
