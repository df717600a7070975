import gc
import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "opsconsole.settings")
django.setup()

from opsconsole.api.serving import Server  # noqa: E402 - it needs the models
from opsconsole.monitoring import timing, totals  # noqa: E402

application = timing.timed(Server())
totals.keep_sharing()
gc.freeze()  # the collector need not walk all that was imported, again and again
