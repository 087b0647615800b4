"""The log's hashes, and a verifier that needs nothing but the lines."""

import hashlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec

from gateway.audit.checkpoints.notes import TreeHead
from gateway.audit.merkle import Tree, leaf_hash

GENESIS = "0" * 64
SALT_BYTES = 16

Entry = dict[str, Any]


class EntryFields(msgspec.Struct, gc=False):
    """The fields that verification looks at. Building a dict of them all would take three times as long."""

    seq: int
    prev: Any
    at: Any = ""
    kind: Any = ""
    agent: Any = ""
    run: Any = ""
    tool: Any = ""
    verdict: Any = ""
    approval: Any = ""
    action: Any = ""
    digest: Any = None


_decode_fields = msgspec.json.Decoder(EntryFields).decode


def entry_hash(line: bytes) -> str:
    """The RFC 6962 leaf hash."""
    return hashlib.sha256(b"\x00" + line).hexdigest()


def salted_digest(salt: str, body: str | bytes) -> str:
    """Raises ValueError for a salt of another length, which could take in the start of the body unnoticed."""
    if len(raw := bytes.fromhex(salt)) != SALT_BYTES:
        raise ValueError(f"A salt has {SALT_BYTES} bytes.")
    (digest := hashlib.sha256(raw)).update(body.encode() if isinstance(body, str) else body)
    return digest.hexdigest()


@dataclass(frozen=True, slots=True)
class Verification:
    """How many entries verified, the hash of the last of them, and what stopped it there, if anything."""

    entries: int
    head: str
    fault: str = ""
    # The first bad entry, where the fault lies in one.
    suspect: int | None = None
    # The checkpoint that the log disagrees with, where that is the fault.
    checkpoint: TreeHead | None = None

    def __bool__(self) -> bool:
        return not self.fault


def verify_chain(
    lines: Iterable[bytes],
    also: Callable[[EntryFields], str] | None = None,
    *,
    against: Collection[TreeHead] = (),
    tree: Tree | None = None,
    last_hashes: Collection[str] = (),
) -> Verification:
    """`also` sees each entry that links up, before the next line is read, and returns what is wrong with it.

    The lines follow on from `tree`, which grows with them. No checkpoint in `against` may be smaller than it.
    `last_hashes` may have the hash that a checkpoint's last entry once had. They need not be trusted.
    """
    tree, lines = tree or Tree(), iter(lines)
    count, head = tree.size, tree.frontier[-1].hex() if tree.size else GENESIS
    sizes = {checkpoint.size for checkpoint in against}
    if checkpoint := _contradicted(tree, against):
        return _rewritten(checkpoint, head, only_last=False)
    for line in lines:
        seq = count + 1
        if (entry := entry_fields(line)) is None:
            return Verification(count, head, f"Entry {seq} is not a line of JSON with a seq and a prev.", seq)
        if entry.seq != seq or entry.prev != head:
            return Verification(count, head, *_link_fault(entry, seq))
        if also and (fault := also(entry)):
            return Verification(count, head, fault, seq)
        leaf = leaf_hash(line)
        tree.append(leaf)
        count, head = seq, leaf.hex()
        if count in sizes and (checkpoint := _contradicted(tree, against)):
            following = entry_fields(next(lines, b""))
            hashes = [*last_hashes, following and following.prev]
            return _rewritten(checkpoint, head, only_last=any(_mends(tree, each, checkpoint) for each in hashes))
    if (signed := max(against, key=attrgetter("size"), default=None)) and signed.size > count:
        why = f"a checkpoint covers {signed.size} entries, so the log has been cut short"
        return Verification(count, head, f"Entry {count + 1} is missing: {why}.", count + 1, signed)
    return Verification(count, head)


def parsed(line: bytes) -> Entry | None:
    try:
        return None if entry_fields(line) is None else msgspec.json.decode(line, type=Entry)
    except (ValueError, RecursionError):
        return None


def entry_fields(line: bytes) -> EntryFields | None:
    try:
        # The decoder does not look for bad UTF-8 in the fields that it skips.
        return None if "\n" in (text := line.decode()) else _decode_fields(text)
    except (ValueError, RecursionError):
        return None


def _link_fault(entry: EntryFields, seq: int) -> tuple[str, int]:
    if entry.seq != seq:
        return f"Entry {seq} is missing or out of place: entry {entry.seq} stands there.", seq
    if seq == 1:
        return "Entry 1 has been changed: its prev is not 64 zeros.", 1
    return f"Entry {seq - 1} does not have the hash that entry {seq} records: one of the two has been changed.", seq - 1


def _contradicted(tree: Tree, against: Collection[TreeHead]) -> TreeHead | None:
    return next((each for each in against if each.size == tree.size and each.root != tree.root()), None)


def _mends(tree: Tree, last_hash: Any, checkpoint: TreeHead) -> bool:
    """If another last entry gives the signed root, then all the entries before it are as they were signed."""
    try:
        return Tree(tree.size, [*tree.frontier[:-1], bytes.fromhex(last_hash)]).root() == checkpoint.root
    except (TypeError, ValueError):
        return False


def _rewritten(checkpoint: TreeHead, head: str, *, only_last: bool) -> Verification:
    size = checkpoint.size
    if only_last:
        fault = f"Entry {size} is not the one that a checkpoint covers: it has been rewritten."
    else:
        fault = f"The first {size} entries are not those that a checkpoint covers: the log has been rewritten."
    return Verification(size, head, fault, size if only_last else None, checkpoint)
