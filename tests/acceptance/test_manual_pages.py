"""The manual hangs together: its links lead somewhere, and it leaves out no page, setting or part of a pack."""

import re
import subprocess
import sys

import pytest

from opsconsole import packs
from opsconsole.config import Config
from opsconsole.launcher.download import Source
from opsconsole.launcher.journal_folder import Place
from tests.stack import CHECKOUT

REFERENCE = CHECKOUT / "docs/reference"
MANUAL = sorted(CHECKOUT.glob("docs/**/*.md"))
PAGES = [*MANUAL, *sorted(CHECKOUT.glob("*.md")), CHECKOUT / "examples/README.md", CHECKOUT / "client/README.md"]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_relative_link_resolves(page):
    assert [
        (to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))
    ] == []


def test_the_contents_list_every_page():
    contents = CHECKOUT / "docs/README.md"
    assert set(MANUAL) - {to for to, _ in links(contents)} == {contents}


def test_the_generated_pages_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, CHECKOUT / "scripts/reference", tmp_path], check=True)
    generated = {page.name: page.read_text() for page in tmp_path.iterdir()}
    assert generated
    assert generated == {name: (REFERENCE / name).read_text() for name in generated}, "run scripts/reference"


def test_the_settings_page_has_every_variable_and_no_other():
    fields = Config.model_fields | Source.model_fields | Place.model_fields
    declared = {field.validation_alias or f"OPSCONSOLE_{name.upper()}" for name, field in fields.items()}
    source = "".join(path.read_text() for path in CHECKOUT.glob("opsconsole/**/*.py"))
    elsewhere = set(re.findall(r'"(OPSCONSOLE_[A-Z_]+)"', source))
    first_cells = re.findall(r"^\|([^|]+)\|", (REFERENCE / "settings.md").read_text(), re.MULTILINE)
    assert set(re.findall(r"`([A-Z_]+)`", "".join(first_cells))) == declared | elsewhere


def test_the_tools_page_has_all_that_a_pack_can_add():
    section = (REFERENCE / "tools.md").read_text().partition("### The pack module")[2]
    assert [kind for kind in packs.NAMES if f"`{kind}`" not in section] == []
