"""The log's hashes, and a verifier that needs nothing but the lines."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

GENESIS = "0" * 64


def entry_hash(line: bytes) -> str:
    """The RFC 6962 leaf hash."""
    return hashlib.sha256(b"\x00" + line).hexdigest()


def salted_digest(salt: str, body: str) -> str:
    return hashlib.sha256(bytes.fromhex(salt) + body.encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Verification:
    """How many entries verified, the hash of the last of them, and what stopped it there, if anything."""

    entries: int
    head: str
    fault: str = ""

    def __bool__(self) -> bool:
        return not self.fault


def verify_chain(lines: Iterable[bytes]) -> Verification:
    count, head = 0, GENESIS
    for line in lines:
        if fault := _link_fault(line, count + 1, head):
            return Verification(count, head, fault)
        count, head = count + 1, entry_hash(line)
    return Verification(count, head)


def _link_fault(line: bytes, seq: int, prev: str) -> str:
    try:
        entry = json.loads(line)
        found_seq, found_prev = entry["seq"], entry["prev"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return f"Line {seq} is not an audit entry."
    if found_seq != seq:
        return f"Entry {seq} is missing or out of place: entry {found_seq!r} stands there."
    if found_prev != prev:
        return f"Entry {seq} does not follow from entry {seq - 1}: one of the two has been changed."
    return ""
