from django.db import migrations

from opsconsole.store.cache import watch


class Migration(migrations.Migration):
    dependencies = [("people", "0001_initial"), ("store", "0002_restamp")]
    operations = [watch("people_user", "people_user_groups", "people_channel")]
