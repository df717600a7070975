"""Taking a test's database back in time, while its journal stays as it is."""

import shutil

from django.conf import settings
from django.db import connection, transaction

from opsconsole.backup import archive, journal, journal_replay
from opsconsole.store import cache, clock


class Backup:
    """The database as it is now. It can be put back any number of times."""

    def __init__(self):
        self.manifest = archive.Manifest(1, clock.now(), "s" * 32, {}, [], "/nowhere", "/nowhere")
        journal.keep()
        self.tables = {}
        with connection.cursor() as cursor:
            for table in connection.introspection.django_table_names():
                with cursor.copy(f"COPY {table} TO STDOUT") as copy:
                    self.tables[table] = b"".join(copy)

    def restore(self):
        """As `opsconsole restore` does. `recovering.end` ends the recovery."""
        self._put_back()
        shutil.rmtree(settings.CHECKPOINTS, ignore_errors=True)  # its home is a new one
        begun = journal_replay.begin_restore_mode(self.manifest, journal.directory())
        cache.refresh()
        return begun

    def fail_over(self):
        """As promoting a standby that had come this far does: the connection ends, and nobody is told."""
        self._put_back()
        connection.close()

    def _put_back(self):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL session_replication_role = replica")
            cursor.execute("; ".join(f"DELETE FROM {table}" for table in self.tables))
            for table, content in self.tables.items():
                if content:
                    with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                        copy.write(content)
