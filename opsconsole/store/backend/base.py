"""Django's PostgreSQL backend, which also replaces a broken connection and tells passing faults from lasting ones."""

import time
from functools import cached_property
from types import SimpleNamespace, TracebackType

import psycopg
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper, DataError, OperationalError
from psycopg import errors

from opsconsole.store.timeouts import Connection

# A failover, a full disk at a hosted service, a process that stood still.
PASSING = (errors.ReadOnlySqlTransaction, errors.IdleInTransactionSessionTimeout, errors.TransactionTimeout)
TRUSTED_SECONDS = 0.1  # no server stops and is back in less
FIXED_LIMITS = "54"  # such as a value too long for its index. Tried again for ever, it would stop a worker


class ErrorClassifier(DatabaseErrorWrapper):
    """Raises OperationalError for the faults that a retry can cure, and other errors for the rest."""

    wrapper: "DatabaseWrapper"

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, PASSING):
            self.wrapper.connection.close()  # a new one finds the primary
            raise OperationalError(*error.args).with_traceback(traceback) from error
        if isinstance(error, psycopg.Error) and (error.sqlstate or "").startswith(FIXED_LIMITS):
            raise DataError(*error.args).with_traceback(traceback) from error
        super().__exit__(kind, error, traceback)


class DatabaseWrapper(base.DatabaseWrapper):
    Database = SimpleNamespace(**vars(psycopg) | {"connect": Connection.connect})  # type: ignore[assignment]

    def ensure_connection(self) -> None:
        """Threads keep their connections. One that broke is replaced here, at its next use outside a transaction."""
        if self.connection and self.connection.closed and not self.in_atomic_block:
            self.close()
        super().ensure_connection()

    def close_if_health_check_failed(self) -> None:
        """Django tests the connection once for each page. One that is in constant use needs no test."""
        if not self.health_check_done and self.connection:
            self.health_check_done = time.monotonic() - self.connection.used_at < TRUSTED_SECONDS
            super().close_if_health_check_failed()

    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return ErrorClassifier(self)
