from collections.abc import Iterable

from opsconsole.operations import tool_registry

from .models import Declaration


def tool_choices(chosen: Iterable[str]) -> list[tuple[str, str]]:
    """The offered tools and those already chosen, so that a missing tool does not block other edits."""
    known = {
        *filter(tool_registry.find, tool_registry.coded_names()),
        *Declaration.objects.values_list("name", flat=True),
        *chosen,
    }
    return [(name, name) for name in own_spellings(known)]


def own_spellings(tools: Iterable[str]) -> list[str]:
    coded = tool_registry.coded_names()
    return sorted({tool_registry.respelled(name, {})[0] if name in coded else name for name in tools})
