"""Prepared statements that read and write model rows, at a fraction of the ORM's cost per statement."""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Field, Model
from django.db.models.base import ModelState

from .fields import RemarkField

type Rows = Mapping[type[Model], Mapping[Any, Model]]  # by model, then by primary key

_encode = msgspec.json.Encoder(enc_hook=str).encode  # lazy translations are stored as text


class _Cursor(psycopg.Cursor[tuple[Any, ...]]):
    """Carries the options that Django's cursor wrapper has no way to pass on."""

    options: Mapping[str, bool]

    def execute(self, sql: Any, parameters: Any = None) -> Self:  # type: ignore[override]
        return super().execute(sql, parameters, **self.options)


def execute(
    sql: str, parameters: Sequence[Any] | Mapping[str, Any] = (), *, prepare: bool = True, binary: bool = False
) -> list[tuple[Any, ...]]:
    """Run a statement on Django's connection, where its transaction, query log and execute wrappers all apply."""
    database = connections[DEFAULT_DB_ALIAS]
    database.close_if_health_check_failed()
    database.ensure_connection()
    with database.wrap_database_errors:
        cursor = _Cursor(database.connection)
        cursor.options = {"prepare": prepare, "binary": binary}
        wrap = database.make_debug_cursor if database.queries_logged else database.make_cursor
        wrap(cursor).execute(sql, parameters or None)  # type: ignore[arg-type]
        return cursor.fetchall() if cursor.rownumber is not None else []


def array(values: Iterable[object]) -> str:
    """Ids, digests or names as an array's literal, which psycopg takes twenty times as long to write."""
    return f"{{{_encode(list(values))[1:-1].decode()}}}"


def fetch[M: Model](model: type[M], sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[M]:
    """The instances that a statement returns. It names their columns as {columns}."""
    instances, names, converters = [], _names(model), _converters(model)
    for row in execute(sql.replace("{columns}", _columns(model)), parameters):
        values = dict(zip(names, row, strict=True))
        for name, convert in converters:
            values[name] = convert(values[name], None, None)
        instances.append(_stored(model, values))
    return instances


def new[M: Model](model: type[M], **columns: Any) -> M:
    """What `model(**columns)` gives. Give a foreign key by its id."""
    constant, made = _defaults(model)
    values = constant | columns
    for name in made.keys() - columns.keys():
        values[name] = made[name]()
    if len(values) > len(constant) + len(made):
        raise TypeError(f"{model.__name__} has no column {min(values.keys() - constant.keys() - made.keys())}")
    return _instance(model, values)


def copy[M: Model](row: M) -> M:
    """Another instance of a stored row, without the related rows that this one has fetched."""
    return _stored(type(row), dict(vars(row)))


def _stored[M: Model](model: type[M], values: dict[str, Any]) -> M:
    row = _instance(model, values)
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def _instance[M: Model](model: type[M], values: dict[str, Any]) -> M:
    """A shortcut for speed, past `Model.__init__` and its signals. They would cost an operation over 100 µs."""
    row = model.__new__(model)
    row.__dict__ = values
    row._state = ModelState()
    return row


def by_id[M: Model](model: type[M], ids: Iterable[Any], *, lock: bool = False, wait: bool = True) -> dict[Any, M]:
    suffix = f" ORDER BY 1 FOR NO KEY UPDATE{'' if wait else ' SKIP LOCKED'}" if lock else ""
    sql = f"SELECT {{columns}} FROM {model._meta.db_table} WHERE {_has_id(model)}{suffix}"
    return {row.pk: row for row in fetch(model, sql, [array(ids)])}


def write(added: Rows, saved: Rows, saved_fields: Mapping[type[Model], Collection[str]], removed: Rows) -> None:
    """Insert, update and delete in one statement, which is atomic even outside a transaction."""
    parts: list[str] = []
    parameters: list[Any] = []
    for model, rows in removed.items():
        parts.append(f"DELETE FROM {model._meta.db_table} WHERE {_has_id(model)}")
        parameters.append(array(rows))
    for model, rows in saved.items():
        names = (model._meta.pk.attname, *sorted(saved_fields[model]))
        parts.append(_update(model, names))
        parameters += [_as_json(model, rows.values(), names), array(rows)]
    for model, rows in added.items():
        parts.append(_insert(model, _names(model)))
        parameters.append(_as_json(model, rows.values(), _names(model)))
    if parts:
        *others, last = parts
        named = ", ".join(f"part{number} AS ({part})" for number, part in enumerate(others))
        execute(f"WITH {named} {last}" if others else last, parameters)


def insert(model: type[Model], added: Sequence[Model]) -> None:
    """What `bulk_create` does for rows whose ids the database counts out. That would take half of an import's time."""
    if added:
        names = tuple(field.attname for field in _fields(model) if not field.primary_key)
        ids = execute(f"{_insert(model, names)} RETURNING {model._meta.pk.column}", [_as_json(model, added, names)])
        for row, (pk,) in zip(added, ids, strict=True):
            row.pk = pk


@functools.cache
def _defaults(model: type[Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    made = {field.attname: field.default for field in _fields(model) if field.has_default() and callable(field.default)}
    return {field.attname: field.get_default() for field in _fields(model) if field.attname not in made}, made


def _as_json(model: type[Model], rows: Iterable[Model], names: tuple[str, ...]) -> str:
    record, remarks = _record(model, names)
    records = [record(*map(row.__dict__.__getitem__, names)) for row in rows]
    for field in remarks:
        for each in records:
            setattr(each, field.attname, field.get_prep_value(getattr(each, field.attname)))
    return _encode(records).decode()


@functools.cache
def _record(model: type[Model], names: tuple[str, ...]) -> tuple[type[msgspec.Struct], list[RemarkField]]:
    """A struct of these columns, which is quicker to fill and to encode than a dictionary, and their remarks."""
    remarks = [field for field in _fields(model) if isinstance(field, RemarkField) and field.attname in names]
    return msgspec.defstruct(model.__name__, names), remarks


@functools.cache
def _fields(model: type[Model]) -> tuple[Field, ...]:
    return model._meta.concrete_fields


@functools.cache
def _names(model: type[Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in _fields(model))


@functools.cache
def _converters(model: type[Model]) -> list[tuple[str, Callable[..., Any]]]:
    return [(field.attname, field.from_db_value) for field in _fields(model) if hasattr(field, "from_db_value")]


@functools.cache
def _columns(model: type[Model]) -> str:
    return ", ".join(f'{model._meta.db_table}."{field.column}"' for field in _fields(model))


@functools.cache
def _has_id(model: type[Model]) -> str:
    key, table = model._meta.pk, model._meta.db_table
    return f"{table}.{key.column} = ANY(%s::{key.cast_db_type(connections[DEFAULT_DB_ALIAS])}[])"


@functools.cache
def _insert(model: type[Model], names: tuple[str, ...]) -> str:
    table, columns = model._meta.db_table, ", ".join(f'"{name}"' for name in names)
    return f"INSERT INTO {table} ({columns}) SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s::json)"


@functools.cache
def _update(model: type[Model], names: tuple[str, ...]) -> str:
    table, (key, *columns) = model._meta.db_table, names
    assignments = ", ".join(f'"{column}" = new."{column}"' for column in columns)
    return (
        f"UPDATE {table} SET {assignments} FROM json_populate_recordset(NULL::{table}, %s::json) new "
        f"WHERE {table}.{key} = new.{key} AND {_has_id(model)}"
    )
