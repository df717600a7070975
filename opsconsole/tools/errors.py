"""The ways in which a request is turned down."""

from typing import Any

from opsconsole.phrases import Text, lines, phrase

from .argument_errors import Complaint

MOST_COMPLAINTS = 20


class Refusal(Exception):
    """Why a request is turned down, in words that tell its sender what to correct. Nothing has happened."""

    status = 400

    def __init__(self, code: str, detail: Text, **extra: Any) -> None:
        super().__init__(str(detail))
        self.code, self.detail, self.extra = code, str(detail), extra
        self.words = detail  # a page translates a phrase, while agents and records get `detail` in English


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Invalid(Refusal):
    status = 422


class InvalidArguments(Invalid):
    def __init__(self, *complaints: Complaint) -> None:
        self.complaints = [each._replace(argument=each.argument[:100]) for each in complaints[:MOST_COMPLAINTS]]
        errors = [{"argument": each.argument, "detail": str(each.detail)[:300]} for each in self.complaints]
        detail = "; ".join(": ".join(filter(None, each.values())) for each in errors)
        super().__init__("invalid_arguments", f"Correct the arguments. {detail}", errors=errors)
        self.words = lines(phrase("Some values cannot be accepted."), *(each.in_full for each in self.complaints))
