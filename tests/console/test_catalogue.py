"""When one of these fails, run scripts/translate and fill in what it prints."""

import ast
import gettext
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
TURKISH = Path("opsconsole/locale/tr/LC_MESSAGES/django.po")


def messages(catalogue):
    """Each message's first translation, by its id with any context before it, as gettext joins them."""
    found = {}
    for block in catalogue.read_text(encoding="utf-8").split("\n\n")[1:]:
        assert "#, fuzzy" not in block
        parts = re.findall(r'^(msg\S+) ((?:".*"\n?)+)', block, re.MULTILINE)
        said = {keyword: ast.literal_eval(f"({text})") for keyword, text in parts}
        id = "\x04".join(said[each] for each in ("msgctxt", "msgid") if each in said)
        found[id] = said.get("msgstr", said.get("msgstr[0]"))
    return found


def test_every_message_is_translated_and_compiled():
    written = messages(CHECKOUT / TURKISH)
    with (CHECKOUT / TURKISH).with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    assert written["Approve"] == "Onayla"
    assert [id for id, words in written.items() if not words] == []
    assert [id for id, words in written.items() if compiled.gettext(id) != words] == []


@pytest.mark.skipif(not shutil.which("xgettext"), reason="gathering the strings takes GNU gettext")
def test_the_catalogue_has_every_string_of_the_source(tmp_path):
    for name in ("approvals", "audit", "opsconsole", "outbox", "templates", "scripts"):
        shutil.copytree(CHECKOUT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", "static"))
    ran = subprocess.run([sys.executable, tmp_path / "scripts/translate"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
