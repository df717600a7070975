from collections.abc import Sequence
from typing import TYPE_CHECKING
from uuid import UUID

import msgspec
from django.db import models
from uuid_utils.compat import uuid7

from opsconsole.phrases import in_english, packed, unpacked


def new_id() -> UUID:
    """A UUIDv7. It is ordered by time, so inserts stay at the end of each index."""
    return uuid7()


class StructField[S](models.JSONField):
    """A msgspec struct, kept as jsonb. The field's default is the struct's class."""

    if TYPE_CHECKING:

        def __init__(self, *, default: type[S]) -> None: ...
        def __get__(self, instance: object, owner: object) -> S: ...  # type: ignore[override]

    def from_db_value(self, value: str | None, expression: object, connection: object) -> S | None:
        return None if value is None else msgspec.json.decode(value, type=self.default)  # None in an outer join

    def get_prep_value(self, value: object) -> object:
        return msgspec.to_builtins(value, enc_hook=in_english)


class RemarkField(models.TextField):
    """Text that keeps the message id and the values of a remark."""

    def from_db_value(self, value: str | None, expression: object, connection: object) -> str | None:
        return value and unpacked(value)

    def get_prep_value(self, value: object) -> object:
        return packed(value) if isinstance(value, str) else value

    def deconstruct(self) -> tuple[str, str, Sequence[object], dict[str, object]]:
        name, _path, args, options = super().deconstruct()
        return name, "django.db.models.TextField", args, options  # to migrations it is plain text
