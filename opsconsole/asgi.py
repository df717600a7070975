import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "opsconsole.settings")
django.setup()

from opsconsole.api.serving import Server  # noqa: E402 - it needs the models

application = Server()
