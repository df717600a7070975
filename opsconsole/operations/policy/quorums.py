"""Which groups approve a plan, how many people of each, and in what order."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from approvals import group_names
from opsconsole.tools import Plan, Quorum, Risk, Ruling


def of(plan: Plan) -> tuple[Quorum, ...]:
    """The quorums that approve this plan, the lowest stage first."""
    return merged(plan.quorums) if plan.quorums else _implied(plan)


def given(plan: Plan, quorums: Iterable[Quorum]) -> Plan:
    """The plan with these quorums. They are stored only if its other fields do not imply them."""
    wanted = merged(quorums)
    return replace(plan, quorums=() if wanted == _implied(plan) else wanted)


def under(rulings: Sequence[Ruling], plan: Plan, group: str) -> list[Quorum]:
    """Who approves once these rules apply. `group` is the plan's own, or the one that takes its place if it has none.

    Each group that a rule names is asked. So is `group`, if the plan's own risk or a rule without a group calls for it.
    """
    asked = [*plan.quorums, *_named_by(rulings)]
    unnamed = [each.approvals for each in rulings if not each.group]
    named = next((each for each in merged(asked) if each.group == group), None)
    called_for = bool(unnamed) or (plan.risk is not Risk.LOW and not plan.quorums)
    if named and plan.quorums:  # explicit quorums already include the plan's `approvals`
        return [*asked, *(replace(named, approvals=each) for each in unnamed)]
    if named or called_for:
        stage = named.stage if named and not (called_for and plan.group) else 1
        asked.append(Quorum(group, max([plan.approvals, *unnamed]), stage))
    return asked


def merged(quorums: Iterable[Quorum]) -> tuple[Quorum, ...]:
    """A group that is named twice approves once, with its largest quorum, at its earliest stage."""
    by_group: dict[str, Quorum] = {}
    for each in quorums:
        other = by_group.get(each.group, each)
        by_group[each.group] = Quorum(each.group, max(each.approvals, other.approvals), min(each.stage, other.stage))
    return tuple(sorted(by_group.values(), key=lambda each: (each.stage, each.group)))


def asks_more(plan: Plan, than: Plan) -> bool:
    """Whether these quorums need an approver that the others do not. Stages are ignored."""
    had = {group_names.current(each.group): each.approvals for each in of(than)}
    return any(each.approvals > had.get(group_names.current(each.group), 0) for each in of(plan))


def _implied(plan: Plan) -> tuple[Quorum, ...]:
    own = Quorum(plan.group, plan.approvals)
    return merged([own, *_named_by(plan.rulings)]) if plan.rulings else (own,)


def _named_by(rulings: Sequence[Ruling]) -> list[Quorum]:
    return [Quorum(each.group, each.approvals, each.stage) for each in rulings if each.group]
