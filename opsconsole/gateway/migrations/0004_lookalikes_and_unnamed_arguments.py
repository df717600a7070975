from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("gateway", "0003_errors_have_no_effect")]
    operations = [
        migrations.AddField(
            "declaration",
            "lookalike_key",
            ArrayField(models.TextField(), blank=True, default=list, verbose_name="look-alike key"),
        ),
        # The tools that are stored already keep their meaning.
        migrations.AddField("declaration", "takes_unnamed", models.BooleanField(default=True, editable=False)),
        migrations.AlterField("declaration", "takes_unnamed", models.BooleanField(default=False, editable=False)),
    ]
