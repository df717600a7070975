from typing import Any
from uuid import UUID

import msgspec
from django.db import models
from uuid_utils.compat import uuid7


def new_id() -> UUID:
    """Ordered by time, so that inserts stay at the end of each index."""
    return uuid7()


class StructField(models.JSONField):
    """A msgspec struct, kept as jsonb. The field's default is the struct's class."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return None if value is None else msgspec.json.decode(value, type=self.default)  # None in an outer join

    def get_prep_value(self, value: Any) -> Any:
        return msgspec.to_builtins(value)
