from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from opsconsole.database.roles import may_migrate, migrating_alone
from opsconsole.people.auth import first_admin
from opsconsole.store import cache


class Command(BaseCommand):
    help = "Migrate the database if it needs that. While there is no admin, print a link that creates one."
    requires_system_checks = []

    def handle(self, *args: object, **options: object) -> None:
        if "unfinished_restore" in connection.introspection.table_names():  # it would send everything again
            raise CommandError("A restore into this database has not finished. If it was stopped, run it again.")
        with migrating_alone():
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                if not may_migrate():
                    raise CommandError(
                        "The database needs migrating, which this role may not do. "
                        "Run `opsconsole prepare` with OPSCONSOLE_OWNER_DATABASE_URL."
                    )
                self.stderr.write("Preparing the database", style_func=str)
                call_command("migrate", verbosity=0, skip_checks=True)
        cache.refresh()  # refuses a database that was set up with another secret
        if first_admin.wanted():
            self.stdout.write(f"Create the first admin at {first_admin.link()}")
