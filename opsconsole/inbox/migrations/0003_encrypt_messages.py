import json

from django.core.exceptions import ImproperlyConfigured
from django.db import migrations

from opsconsole import config
from outbox.destinations import encrypted


def encrypt(apps, schema_editor):
    clear = apps.get_model("outbox", "Message").objects.filter(topic="inbox", payload__has_key="body")
    checks = apps.get_model("store", "Revision").objects.exclude(secret_check="")
    if checks.exclude(secret_check=config.key("check").hex()).exists():  # nobody could read them afterwards
        raise ImproperlyConfigured(
            "This database was set up with another secret. Use its OPSCONSOLE_HOME, or its OPSCONSOLE_SECRET."
        )
    for message in clear.iterator(100):
        content = {name: message.payload.pop(name) for name in ("id", "body")}
        message.payload["encrypted"] = encrypted(json.dumps(content))
        message.save(update_fields=["payload"])


class Migration(migrations.Migration):
    dependencies = [("inbox", "0002_watch"), ("outbox", "0002_watch_and_ordering")]
    operations = [
        migrations.RunPython(encrypt),
        # An attempt outlives its message, whose content has to go once it is handled.
        migrations.RunSQL("UPDATE outbox_attempt SET payload = payload - 'id' - 'body' WHERE topic = 'inbox'"),
    ]
