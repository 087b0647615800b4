"""The log's hashes, and a verifier that needs nothing but the lines."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

GENESIS = "0" * 64

Entry = dict[str, Any]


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


def verify_chain(lines: Iterable[bytes], also: Callable[[Entry], str] = lambda entry: "") -> Verification:
    """`also` sees each entry that links up, before the next line is read, and returns what is wrong with it."""
    count, head = 0, GENESIS
    for line in lines:
        entry = _parsed(line)
        if entry is None:
            return Verification(count, head, f"Entry {count + 1} is not a line of JSON with a seq and a prev.")
        if fault := _link_fault(entry, count + 1, head) or also(entry):
            return Verification(count, head, fault)
        count, head = count + 1, entry_hash(line)
    return Verification(count, head)


def _parsed(line: bytes) -> Entry | None:
    try:
        entry: Entry = json.loads(line.decode())
        return entry if type(entry["seq"]) is int and "prev" in entry and b"\n" not in line else None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def _link_fault(entry: Entry, seq: int, prev: str) -> str:
    if entry["seq"] != seq:
        return f"Entry {seq} is missing or out of place: entry {entry['seq']} stands there."
    if entry["prev"] == prev:
        return ""
    if seq == 1:
        return "Entry 1 has been changed: its prev is not 64 zeros."
    return f"Entry {seq - 1} does not have the hash that entry {seq} records: one of the two has been changed."
