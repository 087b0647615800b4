"""Indexing the log in batches, behind the calls that write it. Any process may do so, and none takes the log's lock."""

import json
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from django.db import Error as DatabaseFault
from django.db import connection, transaction

from gateway.audit.chain import Entry, parsed
from gateway.audit.index import counts
from gateway.audit.index.text import actor_in, arguments_text, entry_text, storable, vote_in
from gateway.audit.log import WITH_ARGUMENTS, read_head
from gateway.audit.stored import stored_payloads
from gateway.models import IndexHead
from gateway.models.prepared import fetch, insert

logger = logging.getLogger(__name__)

BATCH = 500
# So many entries take about as long to prepare as a commit of the log takes.
SLICE = 50
# How long a page may spend on catching up before it says that the index is behind.
PAGE_SECONDS = 2
# Each is given every batch once, in order, in the transaction that moves the head. A damaged line has only a `seq`.
FOLDS: list[Callable[[list[Entry]], None]] = [counts.add]

# On SQLite calls wait while a batch is stored, so it ends early once its arguments have this many bytes.
_BATCH_BYTES = 128_000
_SMALL_PAYLOAD = 2048
_LONGEST_NAME = 200
_INTO = "gateway_indexedentry (seq, person, actor, rule, reason, status, vote, about, arguments)"
_KINDS = ", ".join(f"'{kind}'" for kind in WITH_ARGUMENTS)
# As one value: SQLite's driver gives up the GIL for each row, which would slow the calls in this process.
_READ = (
    "SELECT {rows} FROM gateway_auditentry e "
    f"LEFT JOIN gateway_payload p ON p.seq = e.seq AND e.kind IN ({_KINDS}) AND NOT p.sealed "
    "WHERE e.seq > %s AND e.seq <= %s"
)
_ROWS = {
    "sqlite": "CAST(json_group_array(json_array(e.seq, CAST(e.line AS TEXT), p.seq, "
    "CASE WHEN length(CAST(p.body AS BLOB)) <= %s THEN CAST(p.body AS TEXT) END)) AS BLOB)",
    "postgresql": "convert_to(coalesce(json_agg(json_build_array(e.seq, e.line, p.seq, "
    "CASE WHEN octet_length(p.body) <= %s THEN p.body END)), '[]')::text, 'UTF8')",
}


@dataclass(slots=True)
class _Batch:
    last: int
    entries: list[Entry] = field(default_factory=list)
    rows: list[tuple[int | str | None, ...]] = field(default_factory=list)


def indexed_through() -> int:
    return IndexHead.objects.get().seq


def catch_up(*, seconds: float = math.inf) -> int:
    """Index what the log holds now. Returns how many entries are left when the time is up, or the database fails."""
    through, reached, end = read_head().seq, indexed_through(), time.monotonic() + seconds
    try:
        while reached < through:
            reached = index_a_batch(through)
            if time.monotonic() >= end:
                break
    except DatabaseFault as error:
        logger.error("The audit log cannot be indexed: %s", error)
    return max(0, through - reached)


def index_a_batch(through: int, pause: Callable[[], None] | None = None) -> int:
    """Returns the number of the last entry that is known to be indexed. It calls `pause` before each slice."""
    head = IndexHead.objects.get()
    if head.seq >= through:
        return head.seq
    batch = _read(head.seq, min(through, head.seq + BATCH), pause)
    with transaction.atomic():
        # Another process may have stored this batch since it was read, or have erased some of its arguments.
        if not IndexHead.objects.filter(seq=head.seq, erasures=head.erasures).update(seq=batch.last):
            return head.seq
        insert(_INTO, batch.rows, at_once=BATCH)
        for fold in FOLDS:
            fold(batch.entries)
    return batch.last


def _read(after: int, through: int, pause: Callable[[], None] | None) -> _Batch:
    [[rows]] = fetch(_READ.format(rows=_ROWS[connection.vendor]), (_SMALL_PAYLOAD, after, through))
    found = json.loads(bytes(rows).decode(errors="replace"))
    batch, size = _Batch(through), 0
    for seq, line, stored, body in sorted(found):
        if pause and seq % SLICE == 0:
            pause()
        if stored and body is None:
            body = "".join(payload.body for payload in stored_payloads([seq]))
        entry = (parsed(line.encode()) or {}) | {"seq": seq}
        batch.entries.append(entry)
        about = entry_text(entry) or entry_text({"line": line})
        batch.rows.append((seq, *_names(entry), about, arguments_text(body) if body else ""))
        if (size := size + len(body or "")) > _BATCH_BYTES:
            batch.last = seq
            break
    return batch


def _names(entry: Entry) -> list[str | None]:
    names = (entry.get("person"), actor_in(entry), *map(entry.get, ("rule", "reason", "status")), vote_in(entry))
    return [storable(str(name)[:_LONGEST_NAME]) if name else None for name in names]
