"""Which names a pack module may define."""

from types import ModuleType

import pytest
from django.core.exceptions import ImproperlyConfigured
from ninja import Router

from opsconsole import packs
from opsconsole.console.navigation import Link
from tests.office import Pay

TOOL = Pay()


def check(**names):
    pack = ModuleType("budget.pack")
    vars(pack).update(names)
    packs.check_names(pack)


@pytest.mark.parametrize(
    ("wrong", "value", "meant"),
    [
        ("tool", [TOOL], "tools"),
        ("TOOLS", (TOOL,), "tools"),
        ("slow_dutys", [print], "slow_duties"),
        ("handler", [("paid", print)], "handlers"),
        ("routr", Router(), "router"),
    ],
)
def test_a_misspelt_name_is_an_error_that_suggests_the_right_one(wrong, value, meant):
    with pytest.raises(ImproperlyConfigured, match=f"budget.pack defines `{wrong}`.*Did you mean `{meant}`"):
        check(**{wrong: value})


@pytest.mark.parametrize(
    "names",
    [
        {"Tool": Pay, "Router": Router, "panel": print, "models": pytest},
        {"headers": [("Accept", "text/csv")], "PAGES": [10, 50], "links": [Link("a", "A", "a")]},
        {"TOOLS": [TOOL], "tools": [TOOL]},
        {"_tools": [TOOL], "retired_tools": [TOOL]},
        {"router2": Router(), "router": Router()},
    ],
)
def test_a_pack_may_have_its_own_helpers_and_imports(names):
    check(**names)
