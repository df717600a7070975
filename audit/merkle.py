"""RFC 6962 Merkle trees: hashes, and the subtrees that cover a run of leaves. Needs no database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

HASH_BYTES = 32

type Subtree = tuple[int, int]  # a perfect one: its level, and its index within that level


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def split(hashes: bytes, width: int = HASH_BYTES) -> list[bytes]:
    return [hashes[at : at + width] for at in range(0, len(hashes), width)]


def cover(start: int, end: int) -> list[Subtree]:
    """The fewest perfect subtrees that hold exactly these leaves, from left to right."""
    subtrees = []
    while start < end:
        level = (end - start).bit_length() - 1
        if start:
            level = min(level, (start & -start).bit_length() - 1)
        subtrees.append((level, start >> level))
        start += 1 << level
    return subtrees


def fold(hashes: Sequence[bytes]) -> bytes:
    """The root over perfect subtrees of falling size."""
    if not hashes:
        return sha256().digest()
    root = hashes[-1]
    for left in reversed(hashes[:-1]):
        root = node_hash(left, root)
    return root


@dataclass(slots=True)
class Frontier:
    """A tree's right edge, which is all that is needed to grow it and to know its root."""

    size: int = 0
    hashes: list[bytes] = field(default_factory=list)  # the roots of the subtrees in cover(0, size)

    def push(self, node: bytes, level: int = 0) -> None:
        """Append a leaf's hash, or that of a perfect subtree which starts here."""
        index, hashes = self.size >> level, self.hashes
        while index & 1:
            node = sha256(b"\1" + hashes.pop() + node).digest()
            index >>= 1
        hashes.append(node)
        self.size += 1 << level

    def skip_to(self, end: int, hashes: Sequence[bytes]) -> None:
        """Append leaves that are known only by the hashes of cover(size, end). ValueError if those are not as many."""
        for (level, _), node in zip(cover(self.size, end), hashes, strict=True):
            if len(node) != HASH_BYTES:
                raise ValueError("A hash has 32 bytes.")
            self.push(node, level)

    def extend(self, leaves: Sequence[bytes], lowest: int) -> dict[Subtree, bytes]:
        """Append leaves' hashes. Returns the subtrees that they complete, from the level `lowest` up."""
        completed, hashes, width = {}, self.hashes, 1 << lowest
        for node in leaves:
            if (self.size + 1) % width:
                self.push(node)
                continue
            index, level = self.size, 0
            while index & 1:
                node, index, level = node_hash(hashes.pop(), node), index >> 1, level + 1
                if level >= lowest:
                    completed[level, index] = node
            hashes.append(node)
            self.size += 1
        return completed

    def root(self) -> bytes:
        return fold(self.hashes)


def root_of(leaves: Iterable[bytes]) -> bytes:
    frontier = Frontier()
    for leaf in leaves:
        frontier.push(leaf)
    return frontier.root()
