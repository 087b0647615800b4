"""Signed checkpoints, and the state of the work that serving processes do on the log."""

from django.db import models


class Checkpoint(models.Model):
    """`note` is the checkpoint. The signer trusts nothing else here until it has checked it against the note."""

    size = models.BigIntegerField(db_index=True)
    note = models.TextField()
    # The verifier key, for people to read.
    key = models.TextField()
    # The hashes, in hex, from which the tree can be extended.
    frontier = models.TextField(blank=True)
    at = models.DateTimeField()
    # Whether it has reached the folder, and the webhook.
    filed = models.BooleanField(default=False)
    posted = models.BooleanField(default=False)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Checkpoint of {self.size} entries"


class Duty(models.Model):
    """Work that comes round. The process that moves `claimed_at` on is the one that does it."""

    name = models.CharField(primary_key=True, max_length=20)
    claimed_at = models.DateTimeField()
    # Why it failed last time, if it did.
    fault = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "duties"

    def __str__(self) -> str:
        return self.name


class Inspection(models.Model):
    """A verification that someone asked for on the audit page. Any process can show how far it has come."""

    asked_by = models.CharField(max_length=150)
    total = models.BigIntegerField()
    done = models.BigIntegerField(default=0)
    updated_at = models.DateTimeField()
    finished = models.BooleanField(default=False)
    fault = models.TextField(blank=True)
    suspect = models.BigIntegerField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Verification of {self.total} entries"
