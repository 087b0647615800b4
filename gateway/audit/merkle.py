"""The RFC 6962 tree over the entries' hashes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice


def leaf_hash(line: bytes) -> bytes:
    return sha256(b"\x00" + line).digest()


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


@dataclass(slots=True)
class Tree:
    """Enough of a tree to extend it: the roots of the full subtrees before its last leaf, and then that leaf.

    With the last leaf kept apart, a signed root vouches for the hash that the next entry must link to.
    """

    size: int = 0
    frontier: list[bytes] = field(default_factory=list)

    def append(self, leaf: bytes) -> None:
        frontier, size = self.frontier, self.size
        while size and not size & 1:
            right = frontier.pop()
            frontier[-1] = _parent(frontier[-1], right)
            size >>= 1
        frontier.append(leaf)
        self.size += 1

    def root(self) -> bytes:
        root = self.frontier[-1] if self.frontier else sha256().digest()
        for left in reversed(self.frontier[:-1]):
            root = _parent(left, root)
        return root

    def is_well_formed(self) -> bool:
        expected = (self.size - 1).bit_count() + 1 if self.size else 0
        return len(self.frontier) == expected and all(len(node) == 32 for node in self.frontier)


def inclusion_proofs(leaves: Iterator[bytes], size: int, indexes: Sequence[int]) -> dict[int, list[bytes]]:
    """The audit path of each index, nearest sibling first, from one pass over the leaves."""
    proofs: dict[int, list[bytes]] = {index: [] for index in indexes}

    def subtree(start: int, end: int, inside: list[int]) -> bytes:
        if not inside or end - start == 1:
            tree = Tree()
            for leaf in islice(leaves, end - start):
                tree.append(leaf)
            return tree.root()
        middle = start + _split(end - start)
        left = subtree(start, middle, [index for index in inside if index < middle])
        right = subtree(middle, end, [index for index in inside if index >= middle])
        for index in inside:
            proofs[index].append(right if index < middle else left)
        return _parent(left, right)

    subtree(0, size, list(proofs))
    return proofs


def root_from(leaf: bytes, index: int, size: int, proof: Sequence[bytes]) -> bytes | None:
    """The root that an audit path leads to, or None if it is not the shape of that index's path."""
    if not 0 <= index < size or any(len(node) != 32 for node in proof):
        return None
    if size == 1 or not proof:
        return leaf if size == 1 and not proof else None
    middle = _split(size)
    if index < middle:
        left = root_from(leaf, index, middle, proof[:-1])
        return left and _parent(left, proof[-1])
    right = root_from(leaf, index - middle, size - middle, proof[:-1])
    return right and _parent(proof[-1], right)


def _split(size: int) -> int:
    """The largest power of two below `size`."""
    return 1 << (size - 1).bit_length() - 1
