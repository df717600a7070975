"""Whom an approval asks, and who has approved so far. Approvals with equal panels wait for the same people."""

from msgspec import Struct

from opsconsole.tools import Quorum


class Vote(Struct, frozen=True):
    user: int
    manager: int  # whose seat it fills: the user's own, or that of a manager whom they stand in for
    stage: int


class Panel(Struct, frozen=True):
    quorums: tuple[Quorum, ...] = ()  # the lowest stage first
    named: tuple[int, ...] = ()  # these users and operators fill a quorum that has no group
    excluded: tuple[int, ...] = ()
    votes: tuple[Vote, ...] = ()  # the oldest first

    @property
    def groups(self) -> list[str]:
        return [each.group for each in self.quorums]

    @property
    def size(self) -> int:
        """How many different people have to approve."""
        return sum(each.approvals for each in self.quorums)
