"""Taking erased arguments out of the index."""

import time
from collections.abc import Collection

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet

from gateway.models import IndexedEntry, IndexHead, Payload

# Pages of the text index that one transaction rewrites. Waiting calls get their turn in the pause.
_PAGES = 200
_PAUSE_SECONDS = 0.05
_MERGE = "INSERT INTO gateway_textindex (gateway_textindex, rank) VALUES ('merge', %s)"


def forget(numbers: Collection[int]) -> None:
    """In the transaction that deletes these entries' payloads."""
    # First, so that a batch which is being stored is waited for, and one that has only been read is read again.
    IndexHead.objects.update(erasures=F("erasures") + 1)
    IndexedEntry.objects.filter(seq__in=numbers).exclude(arguments="").update(arguments="")


def left_behind() -> QuerySet[IndexedEntry]:
    """Those whose payload was deleted by hand. No search finds their arguments, but the index still holds them."""
    return IndexedEntry.objects.exclude(arguments="").filter(~Exists(Payload.objects.filter(seq=OuterRef("seq"))))


def purge() -> None:
    """FTS5 only marks deleted text, and VACUUM keeps it, until the whole index is merged.

    Its `secure-delete` needs SQLite 3.42, and would leave a file that earlier versions cannot open.
    """
    head = IndexHead.objects.get()
    if connection.vendor != "sqlite" or head.purged == head.erasures:
        return
    # A negative count begins a merge of everything, and a positive one goes on with it.
    pages = -_PAGES
    while _merge(pages):
        pages = _PAGES
        time.sleep(_PAUSE_SECONDS)
    IndexHead.objects.update(purged=head.erasures)


def _merge(pages: int) -> bool:
    """Whether there was anything to merge. The statement itself counts as one change."""
    with transaction.atomic(), connection.cursor() as cursor:
        before: int = connection.connection.total_changes
        cursor.execute(_MERGE, [pages])
        after: int = connection.connection.total_changes
    return after - before > 1
