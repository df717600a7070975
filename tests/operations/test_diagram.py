from opsconsole.operations.models import Operation
from tests.stack import CHECKOUT


def diagram():
    transitions = Operation._meta.get_field("state").get_all_transitions(Operation)
    transitions = [each for each in transitions if each.name != "correct"]  # it joins the ended states, in words
    arrows = sorted({f"    {each.source} --> {each.target}" for each in transitions if each.source != each.target})
    return "\n".join(["stateDiagram-v2", "    [*] --> awaiting_approval", *arrows])


def test_the_manuals_state_diagram_is_the_state_machine():
    assert f"```mermaid\n{diagram()}\n```" in (CHECKOUT / "docs/reference/operations.md").read_text(), diagram()
