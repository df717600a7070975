"""Where tests live, and what they may import."""

import re
from pathlib import Path

TESTS = Path(__file__).parent
OF_THE_WHOLE = {"acceptance", "frameworks", "upgrade"}  # these test no one package


def test_no_module_imports_a_test_module():
    pattern = re.compile(r"^\s*(?:from|import) .*\btest_\w+.*", re.MULTILINE)
    assert [(path.name, line) for path in TESTS.rglob("*.py") for line in pattern.findall(path.read_text())] == []


def test_each_folder_of_tests_mirrors_a_folder_of_the_source():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")}
    roots = TESTS.parent, TESTS.parent / "opsconsole"
    assert {str(each) for each in folders if not any((root / each).is_dir() for root in roots)} == OF_THE_WHOLE
