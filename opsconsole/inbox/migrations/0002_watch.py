from django.db import migrations

from opsconsole.store.cache import watch


class Migration(migrations.Migration):
    dependencies = [("inbox", "0001_initial"), ("store", "0002_restamp")]
    operations = [watch("inbox_source")]
