"""The log's hashes, and a verifier that needs nothing but the lines."""

import hashlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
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
    return hashlib.sha256(raw + (body.encode() if isinstance(body, str) else body)).hexdigest()


@dataclass(frozen=True, slots=True)
class Verification:
    """How many entries verified, the hash of the last of them, and what stopped it there, if anything."""

    entries: int
    head: str
    fault: str = ""
    # The first bad entry, where the fault lies in one.
    suspect: int | None = None

    def __bool__(self) -> bool:
        return not self.fault


def verify_chain(
    lines: Iterable[bytes],
    also: Callable[[EntryFields], str] | None = None,
    *,
    against: Collection[TreeHead] = (),
    tree: Tree | None = None,
) -> Verification:
    """`also` sees each entry that links up, before the next line is read, and returns what is wrong with it.

    The lines follow on from `tree`, which grows with them. No checkpoint in `against` may be smaller than it.
    """
    tree = tree or Tree()
    count, head = tree.size, tree.frontier[-1].hex() if tree.size else GENESIS
    sizes = {checkpoint.size for checkpoint in against}
    if fault := _root_fault(tree, against):
        return Verification(count, head, fault)
    for line in lines:
        seq = count + 1
        if (entry := _fields_of(line)) is None:
            return Verification(count, head, f"Entry {seq} is not a line of JSON with a seq and a prev.", seq)
        if entry.seq != seq or entry.prev != head:
            return Verification(count, head, *_link_fault(entry, seq))
        if also and (fault := also(entry)):
            return Verification(count, head, fault, seq)
        leaf = leaf_hash(line)
        tree.append(leaf)
        count, head = seq, leaf.hex()
        if count in sizes and (fault := _root_fault(tree, against)):
            return Verification(count, head, fault)
    if (signed := max(sizes, default=0)) > count:
        fault = f"Entry {count + 1} is missing: a checkpoint covers {signed} entries, so the log has been cut short."
        return Verification(count, head, fault, count + 1)
    return Verification(count, head)


def parsed(line: bytes) -> Entry | None:
    try:
        return None if _fields_of(line) is None else msgspec.json.decode(line, type=Entry)
    except (ValueError, RecursionError):
        return None


def _fields_of(line: bytes) -> EntryFields | None:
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


def _root_fault(tree: Tree, against: Collection[TreeHead]) -> str:
    if any(checkpoint.size == tree.size and checkpoint.root != tree.root() for checkpoint in against):
        return f"The first {tree.size} entries are not those that a checkpoint covers: the log has been rewritten."
    return ""
