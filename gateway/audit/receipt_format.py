"""A receipt: some entries, each with the proof that a signed checkpoint covers it."""

from base64 import b64decode
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel

from gateway.audit.chain import Entry, parsed, salted_digest
from gateway.audit.checkpoints.notes import TreeHead, Untrusted, VerifierKey, open_checkpoint
from gateway.audit.merkle import leaf_hash, root_from


class Disclosed(BaseModel, extra="forbid"):
    salt: str
    body: str


class Exported(BaseModel, extra="forbid"):
    """A line of an export with payloads."""

    line: str
    payload: Disclosed | None = None


class Proven(BaseModel, extra="forbid"):
    line: str
    proof: list[str]
    payload: Disclosed | None = None


class Receipt(BaseModel, extra="forbid"):
    """A field that nothing proves is refused, so that nobody reads it as part of what verified."""

    format: Literal["govsite-receipt/1"]
    id: str
    checkpoint: str
    entries: list[Proven]


def open_receipt(receipt: Receipt, keys: Collection[VerifierKey]) -> tuple[TreeHead, list[Entry]]:
    """The checkpoint and the entries, only if all of them verify."""
    head = open_checkpoint(receipt.checkpoint, keys)
    entries = [_open_entry(proven, head) for proven in receipt.entries]
    numbers = [entry["seq"] for entry in entries]
    if numbers != sorted(set(numbers)):
        raise Untrusted("has entries that are repeated or out of order")
    if not any(receipt.id in (entry.get("action"), entry.get("approval")) for entry in entries):
        raise Untrusted(f"has no entry about {receipt.id}")
    return head, entries


def _open_entry(proven: Proven, head: TreeHead) -> Entry:
    line = proven.line.encode()
    if (entry := parsed(line)) is None:
        raise Untrusted("has a line that is not an entry")
    try:
        proof = [b64decode(node, validate=True) for node in proven.proof]
        digest = proven.payload and salted_digest(proven.payload.salt, proven.payload.body)
    except ValueError:
        raise Untrusted(f"has a damaged proof or salt for entry {entry['seq']}") from None
    if root_from(leaf_hash(line), entry["seq"] - 1, head.size, proof) != head.root:
        raise Untrusted(f"has an entry {entry['seq']} that its checkpoint does not cover")
    if digest and digest != entry.get("digest"):
        raise Untrusted(f"has a payload that does not match the digest in entry {entry['seq']}")
    return entry
