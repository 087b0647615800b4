"""The audit log, what is stored beside it, and the policy versions that it names."""

import json
from functools import cached_property

from django.db import models

from gateway.policy.values import JsonObject


class LogHead(models.Model):
    """One row. Whoever holds it may append to the log, and so may change governed state."""

    seq = models.BigIntegerField()
    hash = models.CharField(max_length=64)
    policy_version = models.BigIntegerField()
    policy_digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"Head at {self.seq}"


class AuditEntry(models.Model):
    """`line` is the entry. The other columns repeat parts of it, for searching. Triggers refuse every change."""

    seq = models.BigIntegerField(primary_key=True)
    line = models.TextField()
    at = models.DateTimeField(db_index=True)
    kind = models.CharField(max_length=20)
    agent = models.CharField(max_length=64, blank=True)
    run = models.CharField(max_length=24, blank=True)
    tool = models.CharField(max_length=128, blank=True)
    verdict = models.CharField(max_length=5, blank=True)
    approval = models.CharField(max_length=24, blank=True)
    action = models.CharField(max_length=24, blank=True)

    # The columns that are stored otherwise than the line has them. `audit.stored.as_found` finds them.
    changed_columns: tuple[str, ...] = ()

    class Meta:
        verbose_name_plural = "audit entries"
        ordering = ["-seq"]
        indexes = [
            *(models.Index(fields=[name, "seq"], name=f"entry_{name}") for name in ("kind", "agent", "run", "tool")),
            models.Index(fields=["verdict", "seq"], name="entry_verdict"),
            models.Index(fields=["approval", "seq"], name="entry_approval"),
            models.Index(fields=["action", "seq"], name="entry_action"),
        ]

    def __str__(self) -> str:
        return f"Entry {self.seq}"

    @cached_property
    def fields(self) -> JsonObject:
        fields: JsonObject = json.loads(self.line)
        return fields


class Payload(models.Model):
    """The arguments or result of entry `seq`. The entry holds only their salted digest, so this row can be erased."""

    seq = models.BigIntegerField(primary_key=True)
    salt = models.CharField(max_length=32)
    body = models.TextField()
    sealed = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Payload of entry {self.seq}"


class PolicyVersion(models.Model):
    """Immutable. The digest of its document is in entry `seq`, and `audit.policy_versions` reads and writes it."""

    version = models.BigIntegerField(primary_key=True)
    document = models.TextField()
    actor = models.CharField(max_length=200)
    summary = models.TextField(blank=True)
    at = models.DateTimeField()
    seq = models.BigIntegerField()

    class Meta:
        ordering = ["-version"]

    def __str__(self) -> str:
        return f"Policy version {self.version}"


class PolicyPart(models.Model):
    """A snapshot, a section or a definition, stored once under its SHA-256 for all the versions that have it."""

    digest = models.CharField(primary_key=True, max_length=64)
    text = models.TextField()

    def __str__(self) -> str:
        return self.digest
