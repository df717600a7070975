"""What is wrong with an argument: in the validator's words for an agent, and in plain ones for a person."""

from typing import NamedTuple

from pydantic_core import ErrorDetails

from opsconsole.phrases import Phrase, Text, phrase, sentences

NOT_VALID = phrase("This value is not allowed here.")
WRONG_FORM = phrase("This is not written in the form that is expected.")
# By JSON Schema's keyword or format. None quotes the value, which may be confidential.
PLAIN = {
    "required": phrase("A value that is needed is missing."),
    "additionalProperties": phrase("The tool does not take one of these values."),
    "type": phrase("This is the wrong kind of value."),
    "enum": phrase("Choose one of the values that are offered."),
    "minLength": phrase("This is too short. The fewest characters allowed: %(limit)s."),
    "maxLength": phrase("This is too long. The most characters allowed: %(limit)s."),
    "minimum": phrase("This must be at least %(limit)s."),
    "maximum": phrase("This must be at most %(limit)s."),
    "exclusiveMinimum": phrase("This must be more than %(limit)s."),
    "exclusiveMaximum": phrase("This must be less than %(limit)s."),
    "multipleOf": phrase("This must be a multiple of %(limit)s."),
    "minItems": phrase("Add more items. The fewest allowed: %(limit)s."),
    "maxItems": phrase("Remove some items. The most allowed: %(limit)s."),
    "uniqueItems": phrase("Two of the items are the same."),
    "pattern": WRONG_FORM,
    "format": WRONG_FORM,
    "date": phrase("Write a date, such as 2027-12-31."),
    "email": phrase("Write one mail address."),
}
# Pydantic's errors: the keyword that each stands for, and where its context has the limit.
PYDANTIC = {
    "missing": ("required", ""),
    "extra_forbidden": ("additionalProperties", ""),
    "literal_error": ("enum", ""),
    "enum": ("enum", ""),
    "string_too_short": ("minLength", "min_length"),
    "string_too_long": ("maxLength", "max_length"),
    "greater_than_equal": ("minimum", "ge"),
    "less_than_equal": ("maximum", "le"),
    "greater_than": ("exclusiveMinimum", "gt"),
    "less_than": ("exclusiveMaximum", "lt"),
    "multiple_of": ("multipleOf", "multiple_of"),
    "too_short": ("minItems", "min_length"),
    "too_long": ("maxItems", "max_length"),
    "string_pattern_mismatch": ("pattern", ""),
    "date_from_datetime_parsing": ("date", ""),
}


class Complaint(NamedTuple):
    argument: str  # a path such as lines.0.count, or nothing if it is about them all
    detail: Text
    plainly: Text = ""  # if `detail` is not for people

    @property
    def words(self) -> Text:
        return self.plainly or self.detail

    @property
    def in_full(self) -> Text:
        return sentences(self.argument and f"{self.argument}:", self.words)


def in_plain_words(keyword: str, limit: object = "") -> Phrase:
    return phrase(PLAIN.get(keyword, NOT_VALID).text, limit=str(limit))


def from_pydantic(error: ErrorDetails) -> Complaint:
    """Word a Pydantic error. A validator that raises `ValueError(phrase(…))` gets its message translated."""
    argument, context, kind = ".".join(map(str, error["loc"])), error.get("ctx", {}), error["type"]
    if "url" not in error or kind in ("value_error", "assertion_error"):
        said = next(iter(getattr(context.get("error"), "args", ())), None)
        return Complaint(argument, said if isinstance(said, Phrase) else error["msg"])
    keyword, limit = PYDANTIC.get(kind, ("type" if kind.endswith(("_type", "_parsing")) else "", ""))
    return Complaint(argument, error["msg"], in_plain_words(keyword, context.get(limit, "")))
