"""The types that many packages share."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

type Json = dict[str, Any]  # a JSON object. Its members are unchecked, so that code can index what a schema validated
type JsonValue = Json | Sequence[JsonValue] | str | int | float | Decimal | bool | None  # narrow it before use
type Label = StrOrPromise  # text that may be translated lazily
type Context = dict[str, object]  # what a template is rendered with
