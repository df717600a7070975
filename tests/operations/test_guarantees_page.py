import re

from tests.stack import CHECKOUT


def test_every_test_that_the_page_names_exists():
    rows = re.findall(
        r"^\|.*`(tests/\S+\.py)`(.*)\|$", page := (CHECKOUT / "docs/reference/guarantee-tests.md").read_text(), re.M
    )
    named = [(path, name) for path, rest in rows for name in re.findall(r"`(test_\w+)`", rest)]
    assert len(named) == page.count("`test_") > 0
    assert [(path, name) for path, name in named if f"def {name}(" not in (CHECKOUT / path).read_text()] == []
