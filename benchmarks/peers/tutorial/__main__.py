from django.core.management import call_command

import tutorial.server  # noqa: F401 - sets Django up

call_command("migrate", run_syncdb=True, verbosity=0)
