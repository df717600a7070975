import json
import logging
from uuid import uuid4

import pytest

from audit import masking, sensitive_patterns
from audit.models import Entry

IBAN, TOKEN = "TR33 0006 1005 1978 6457 8413 26", "ops_" + "aB3-" * 11


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (IBAN, "••••1326"),
        (IBAN.replace(" ", ""), "••••1326"),
        (IBAN.replace(" ", "\u00a0").lower(), "••••1326"),
        (f"{IBAN} 500 TL", "••••1326 500 TL"),
        ("GB82 WEST 1234 5698 7654 32'ye", "••••5432'ye"),
        ("4111111111111111", "••••1111"),
        ("4111-1111-1111-1111 12 27", "••••1111 12 27"),
        ("no 12 3782 822463 10005", "no 12 ••••0005"),
        ("10000000146", "••••"),
        ("100 000 001 46.", "••••."),
        (TOKEN, "••••"),
        ("Bearer abcdefghij0123456789xyz", "Bearer ••••"),
        ("eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln", "••••"),
    ],
)
def test_what_is_masked(text, left):
    assert sensitive_patterns.masked(f"See:\n{text}") == f"See:\n{left}"
    assert json.loads(masking.stored({"note": [f"See:\n{text}"]}))["note"] == [f"See:\n{left}"]


@pytest.mark.parametrize(
    "text",
    [
        *("4111111111111112", "10000000147", "TR34000610051978645784132A", "2027-01-02 10:15", "1798860000000"),
        *("41111111-1111-1111-8000-00000000abcd", "4111111111111111ab" + "c" * 46, "a task-based-approach-to-renewals"),
        *("01a3aa4a-195f-7f8d-be74-767527131b42", "/operations/01a3b80d-e82f-7847-be24-6035948579bd/"),
    ],
)
def test_what_only_looks_alike_is_left(text):
    assert sensitive_patterns.masked(text) == text


def test_a_number_can_be_revealed_and_a_token_cannot():
    entry = Entry(id=uuid4(), details=masking.stored({"note": f"{IBAN} {TOKEN}", "id": 10000000146, "step": "pay"}))
    assert masking.shown(entry) == {"note": "••••1326 ••••", "id": "••••", "step": "pay"}
    assert masking.shown(entry, reveal=True) == {"note": f"{IBAN} ••••", "id": 10000000146, "step": "pay"}


def test_the_log_is_masked_with_its_tracebacks():
    (handler,) = (each for each in logging.getLogger().handlers if each.name == "stderr")
    error = ValueError(IBAN)
    line = handler.format(logging.LogRecord("x", logging.ERROR, "", 0, "sent %s", (TOKEN,), (ValueError, error, None)))
    assert (json.loads(line)["message"], json.loads(line)["traceback"]) == ("sent ••••", "ValueError: ••••1326")
