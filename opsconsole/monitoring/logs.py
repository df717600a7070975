"""Log records as JSON, one a line."""

import logging
from datetime import UTC, datetime

import msgspec

from audit.patterns import masked

FIELDS = ("operation", "message_id", "topic", "destination", "attempt", "outcome", "saw", "seconds", "retry_at")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: getattr(record, name, None) for name in FIELDS},
            "traceback": self.formatException(record.exc_info) if record.exc_info else None,
        }
        safe = {name: _safe(value) for name, value in line.items() if value is not None}
        return msgspec.json.encode(safe, enc_hook=lambda value: _safe(str(value))).decode()


def _safe(value: object) -> object:
    """Masked before it is encoded: an escape such as \\n would join a token to the word before it, and hide it."""
    return masked(value.encode(errors="backslashreplace").decode()) if isinstance(value, str) else value
