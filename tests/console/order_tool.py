"""A tool whose arguments need every kind of form field."""

from dataclasses import dataclass

from opsconsole.gateway.schemas.validation import Schema
from tests.office import Pay

LINE = {
    "type": "object",
    "required": ["count"],
    "properties": {"item": {"type": "string"}, "count": {"type": "integer"}},
}
SCHEMA = {
    "type": "object",
    "required": ["invoice", "lines"],
    "$defs": {"line": LINE},
    "properties": {
        "invoice": {"type": "string", "maxLength": 8, "description": "As printed on the invoice."},
        "currency": {"enum": ["TRY", "EUR"]},
        "pay_on": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
        "urgent": {"type": "boolean"},
        "letter": {"type": "string"},
        "payee": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "parent": {"$ref": "#/properties/payee"}},
        },
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
    },
}
ORDER = {
    "invoice": "A-1",
    "currency": "TRY",
    "pay_on": None,
    "letter": "\nPlease pay within thirty days of receipt,\r\nand quote <b>our</b> reference.\u202e",
    "lines": [{"item": "Advice", "count": 2}, {"item": "Travel", "count": 1}],
}


@dataclass
class Order(Pay):
    def schema(self):
        return SCHEMA

    def validate(self, arguments):
        return Schema(SCHEMA).validate(arguments)
