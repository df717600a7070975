"""Django and Celery in the usual way: the ORM, a transaction for each request, and a Celery task for each event."""

import os

os.environ["DJANGO_SETTINGS_MODULE"] = "tutorial.settings"
