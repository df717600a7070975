import logging
import re
from datetime import UTC, datetime
from traceback import format_exception

import msgspec
import psycopg

from audit.sensitive_patterns import masked

FIELDS = ("operation", "message_id", "topic", "destination", "attempt", "outcome", "saw", "seconds", "retry_at")
MAILBOX = re.compile(r"[\w.!#$%&'*+=?^`{|}~-]{1,64}@(?=\w)")  # a mail server's refusal names the recipient


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _without_rows(record.getMessage(), error),
            **{name: getattr(record, name, None) for name in FIELDS},
            "traceback": _without_rows("".join(format_exception(error)).rstrip(), error) if error else None,
        }
        safe = {name: _safe(value) for name, value in line.items() if value is not None}
        return msgspec.json.encode(safe, enc_hook=lambda value: _safe(str(value))).decode()


def _without_rows(text: str, error: BaseException | None) -> str:
    """Keep only the first line of a database error, since the rest quotes rows or the statement."""
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, psycopg.Error) and (first := error.diag.message_primary):
            text = text.replace(str(error), first).replace(repr(str(error)), repr(first))
        error = error.__cause__ or error.__context__
    return text


def _safe(value: object) -> object:
    """Mask before encoding: a JSON escape could join a token to the word before it, and hide it."""
    if not isinstance(value, str):
        return value
    return MAILBOX.sub("••••@", masked(value.encode(errors="backslashreplace").decode()))
