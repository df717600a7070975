from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="Reservation",
            fields=[
                ("operation", models.UUIDField(primary_key=True, serialize=False)),
                ("order", models.CharField(max_length=20)),
                ("amount", models.DecimalField(decimal_places=2, max_digits=9)),
                ("released", models.BooleanField(default=False)),
            ],
        ),
    ]
