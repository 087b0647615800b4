"""Reading and verifying the log as the database holds it."""

import json
from collections.abc import Iterator

from gateway.audit.chain import GENESIS, Verification, entry_hash, verify_chain
from gateway.audit.log import Head, read_head
from gateway.models import AuditEntry, Payload
from gateway.policy.values import Json

_PAGE = 5000


def lines(*, through: int) -> Iterator[bytes]:
    """The entries up to number `through`, as the exact bytes that were hashed, a page at a time."""
    rows = AuditEntry.objects.filter(seq__lte=through).order_by("seq").values_list("seq", "line")
    page = list(rows[:_PAGE])
    while page:
        yield from (line.encode() for _, line in page)
        page = list(rows.filter(seq__gt=page[-1][0])[:_PAGE])


def verify_log() -> Verification:
    head = read_head()
    result = verify_chain(lines(through=head.seq))
    return Verification(result.entries, result.head, result.fault or head_fault(head))


def head_fault(head: Head) -> str:
    """Whether the head row and the last entry agree. It is quick, and does not walk the chain."""
    line = AuditEntry.objects.filter(seq=head.seq).values_list("line", flat=True).first()
    if line is None and head.seq:
        return f"Entry {head.seq} is missing: the log has been cut short."
    if head.hash != (GENESIS if line is None else entry_hash(line.encode())):
        return f"Entry {head.seq} does not have the hash that the log's head records: it has been changed."
    last = AuditEntry.objects.values_list("seq", flat=True).first() or 0
    # Entries may have been appended since `head` was read, so the head is read again after the last entry.
    if last > read_head().seq:
        return f"Entry {last} lies beyond the log's head: it was not written by the gateway."
    return ""


def payload_of(seq: int) -> Json:
    """The arguments or result stored beside an entry. None if there are none, or they are erased or sealed."""
    body = Payload.objects.filter(seq=seq, sealed=False).values_list("body", flat=True).first()
    return None if body is None else json.loads(body)
