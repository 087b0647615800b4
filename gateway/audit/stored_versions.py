"""Verifying a stored policy version against the entry that records it."""

import hashlib
import json
from datetime import datetime

from gateway.audit.chain import Entry
from gateway.models import PolicyPart, PolicyVersion
from gateway.models.columns import StoredBytes


def version_fault(entry: Entry, intact: set[str]) -> str:
    """As the rest of a sentence about the entry. `intact` gains the digests that need no second check."""
    version = entry.get("policy", 0)
    stored = PolicyVersion.objects.filter(version=version)
    row = stored.values_list(StoredBytes("document"), "seq", "at", "actor", "summary").first()
    if row is None:
        return f"records policy version {version}, which is missing."
    logged = (entry["seq"], datetime.fromisoformat(entry["at"]), entry.get("actor", ""), entry.get("summary", ""))
    if hashlib.sha256(row[0]).hexdigest() != entry.get("policy_digest") or row[1:] != logged:
        return f"records policy version {version}, which has been changed since."
    intact.add(entry["policy_digest"])
    snapshot = json.loads(bytes(row[0])).get("snapshot")
    if snapshot is None or snapshot in intact:
        return ""
    if part := _damaged_part(snapshot, intact):
        return f"records policy version {version}, whose {part} is missing or has been changed."
    return ""


def _damaged_part(snapshot: str, intact: set[str]) -> str:
    if (listing := _intact_parts([snapshot]).get(snapshot)) is None:
        return "snapshot"
    sections = {section: digest for section, digest in json.loads(listing).items() if digest not in intact}
    texts = _intact_parts(list(sections.values()))
    if section := next((section for section, digest in sections.items() if digest not in texts), None):
        return f"section {section}"
    pins = json.loads(texts[sections["pins"]]) if "pins" in sections else {}
    definitions = {tool: pin["definition"] for tool, pin in pins.items() if pin["definition"] not in intact}
    intact.update(_intact_parts(list(definitions.values())))
    if tool := next((tool for tool, digest in definitions.items() if digest not in intact), None):
        return f"definition of {tool}"
    intact.update([snapshot, *texts])
    return ""


def _intact_parts(digests: list[str], at_once: int = 200) -> dict[str, bytes]:
    """The texts of those that are stored, and are what their digests say."""
    batches = (PolicyPart.objects.filter(digest__in=digests[n : n + at_once]) for n in range(0, len(digests), at_once))
    rows = (row for batch in batches for row in batch.values_list("digest", StoredBytes("text")))
    return {digest: bytes(text) for digest, text in rows if hashlib.sha256(text).hexdigest() == digest}
