from django.db import migrations

from opsconsole.store.cache import watch


class Migration(migrations.Migration):
    dependencies = [("legalops", "0001_initial"), ("store", "0001_initial")]
    operations = [watch("legalops_settings")]
