from typing import Any

from django.core.management import BaseCommand, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from opsconsole.people import first_admin
from opsconsole.store import cache

MIGRATING = 0x6F7073  # an advisory lock


class Command(BaseCommand):
    help = "Migrate the database if it needs that. While there is no admin, print a link that creates one."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATING])
            try:
                executor = MigrationExecutor(connection)
                if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                    self.stderr.write("Preparing the database", style_func=str)
                    call_command("migrate", verbosity=0, skip_checks=True)
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATING])
        cache.refresh()  # refuses a database that was set up with another secret
        if first_admin.wanted():
            self.stdout.write(f"Create the first admin at {first_admin.link()}")
