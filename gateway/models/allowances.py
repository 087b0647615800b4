"""Approvals that are given ahead."""

from django.db import models

from gateway.models.columns import JsonText


class Allowance(models.Model):
    """It counts only while it has the digest that its latest entry in the log records."""

    id = models.CharField(primary_key=True, max_length=24)
    agent = models.CharField(max_length=64)
    # Empty for calls in nobody's name, and for any run.
    person = models.CharField(max_length=150, blank=True)
    run = models.CharField(max_length=24, blank=True)
    # The digest of each tool's binding, by its name.
    tools = JsonText()
    labels = JsonText(default=list)
    # These two may quote arguments, so they can be erased. The salt goes with them, and keeps the digest from telling.
    condition = models.TextField(blank=True)
    sentence = models.TextField(blank=True)
    salt = models.CharField(max_length=32, blank=True)
    giver = models.CharField(max_length=150)
    given_at = models.DateTimeField(db_index=True)
    expires_at = models.DateTimeField(db_index=True)
    uses = models.PositiveIntegerField(null=True)
    used = models.PositiveIntegerField(default=0)
    ended_at = models.DateTimeField(null=True)
    # Who revoked it. Empty if a change of policy or a restore ended it.
    ended_by = models.CharField(max_length=150, blank=True)
    ended_why = models.TextField(blank=True)

    class Meta:
        ordering = ["-given_at"]
        indexes = [models.Index(fields=["agent", "expires_at"], name="allowance_agent")]

    def __str__(self) -> str:
        return self.id
