"""What `audit.index` works out from the log."""

from django.db import models

_NAMES = ("person", "actor", "rule", "reason", "status", "vote")


class IndexHead(models.Model):
    """One row. The log is indexed up to entry `seq`."""

    seq = models.BigIntegerField(default=0)
    # How many batches of payloads have been erased, and of how many the text index holds no trace.
    erasures = models.BigIntegerField(default=0)
    purged = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Indexed up to {self.seq}"


class IndexedEntry(models.Model):
    """An entry as a search sees it. A name that it lacks is null, which keeps it out of that name's index.

    On SQLite, triggers copy the texts to `gateway_textindex`. A migration that rebuilds the table must make them again.
    """

    # Always given. This type makes it SQLite's rowid.
    seq = models.BigAutoField(primary_key=True)
    person = models.TextField(null=True)
    actor = models.TextField(null=True)
    rule = models.TextField(null=True)
    reason = models.TextField(null=True)
    status = models.TextField(null=True)
    vote = models.TextField(null=True)
    about = models.TextField()
    arguments = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=[name, "seq"], name=f"indexed_{name}", condition=models.Q((f"{name}__isnull", False)))
            for name in _NAMES
        ]

    def __str__(self) -> str:
        return f"Index of entry {self.seq}"
