"""A rule's conditions: rows of three boxes in the admin, and a list of tables in the file."""

from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from unfold.widgets import INPUT_CLASSES, SELECT_CLASSES

from opsconsole.operations.policy.conditions import NUMERIC, Comparison, as_decimal, from_declared
from opsconsole.text.folding import folded
from opsconsole.tools import Condition, Json, JsonValue

MOST_CONDITIONS = 10
MOST_VALUES = 1000
LONGEST = 200
SPARE_ROWS = 2


class ConditionRows(forms.Widget):
    def value_from_datadict(self, data: Any, files: object, name: str) -> Any:
        if name in data:
            return data[name]
        declared = []
        for number in range(MOST_CONDITIONS):
            argument, comparison, value = (data.get(f"{name}-{number}-{box}", "") for box in ("of", "is", "value"))
            if argument.strip() or value.strip():
                lines = [line for line in value.splitlines() if line.strip()]
                declared.append({comparison: lines if comparison == Comparison.ONE_OF else value, "argument": argument})
        return declared

    def value_omitted_from_data(self, data: Any, files: object, name: str) -> bool:
        return False

    def id_for_label(self, id_: str) -> str:
        return f"{id_}-0"

    def render(self, name: str, value: JsonValue, attrs: Any = None, renderer: object = None) -> SafeString:
        filled = [from_declared(each) for each in value if len(each) == 2] if isinstance(value, list) else []
        context = {
            "name": name,
            "rows": [*filled, *[Condition("", "", ())] * SPARE_ROWS][:MOST_CONDITIONS],
            "comparisons": Comparison.choices,
            "box": " ".join(INPUT_CLASSES),
            "menu": " ".join(each for each in SELECT_CLASSES if each != "appearance-none"),
        }
        return render_to_string("configuration/conditions.html", context)


class ConditionsField(forms.Field):
    widget = ConditionRows

    def to_python(self, value: JsonValue) -> list[Json]:
        if not isinstance(value, list) or len(value) > MOST_CONDITIONS:
            raise forms.ValidationError(_("Give a list of at most %d conditions.") % MOST_CONDITIONS)
        return [_condition(each) for each in value]


def clean_path(value: JsonValue) -> str:
    path = _line(value)
    if not all(part and part == part.strip() for part in path.split(".")):
        raise forms.ValidationError(_("Name an argument, such as amount or payee.country."))
    return path


def clean_number(value: JsonValue) -> str:
    if as_decimal(number := _line(value)) is None:
        raise forms.ValidationError(_("“%s” is not a number. Write it like 10000 or 99.50.") % number)
    return number


def _condition(given: Any) -> Json:
    others = list(given.keys() - {"argument"}) if isinstance(given, dict) else []
    if len(others) != 1 or others[0] not in Comparison.values:
        raise forms.ValidationError(_("A condition has an argument and one of: %s.") % ", ".join(Comparison.values))
    comparison, value = others[0], given[others[0]]
    argument = clean_path(given.get("argument", ""))
    if comparison != Comparison.ONE_OF:
        return {"argument": argument, comparison: clean_number(value) if comparison in NUMERIC else _value(value)}
    if not isinstance(value, list) or not 1 <= len(value) <= MOST_VALUES:
        raise forms.ValidationError(_("Give a list of 1 to %d values.") % MOST_VALUES)
    return {"argument": argument, comparison: [_value(each) for each in value]}


def _value(given: JsonValue) -> str:
    if not folded(value := _line(given)):
        raise forms.ValidationError(_("Give a value to compare with."))
    return value


def _line(given: JsonValue) -> str:
    if not isinstance(given, str | int):  # a float in the file is already rounded
        raise forms.ValidationError(_("Give each value as text in quotes."))
    text = str(given).strip()
    if len(text) > LONGEST or len(text.splitlines()) > 1 or "\0" in text:
        raise forms.ValidationError(_("Give one line of at most %d characters.") % LONGEST)
    return text
