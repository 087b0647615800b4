"""Runs, and the processes that work on them. History names agents and tools as text, so that it outlives them."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import models

from gateway.models.columns import JsonText
from gateway.policy.history import CLOCK_SKEW


class Run(models.Model):
    class State(models.TextChoices):
        RUNNING = "running"
        AWAITING_REVIEW = "awaiting_review"
        APPLYING = "applying"
        COMPLETED = "completed"
        FAILED = "failed"
        INTERRUPTED = "interrupted"
        ROLLED_BACK = "rolled_back"

    class Review(models.TextChoices):
        EACH = "each"
        TOGETHER = "together"

    id = models.CharField(primary_key=True, max_length=24)
    agent = models.CharField(max_length=64, db_index=True)
    title = models.CharField(max_length=200, blank=True)
    state = models.CharField(max_length=20, choices=State.choices, default=State.RUNNING, db_index=True)
    # Why it is in this state, where that is not plain.
    detail = models.TextField(blank=True)
    standing = models.BooleanField()
    # The agent key of a standing run, or the launcher key that started a task run.
    key = models.CharField(max_length=64, blank=True)
    # In whose name its calls are made, if anyone's.
    person = models.CharField(max_length=150, blank=True)
    # A task run's own key.
    key_digest = models.CharField(max_length=64, blank=True, db_index=True)
    key_expires_at = models.DateTimeField(null=True)
    launcher = models.CharField(max_length=200, blank=True)
    # The process of a Python launcher, whose death interrupts the run.
    worker = models.CharField(max_length=24, blank=True)
    review = models.CharField(max_length=10, choices=Review.choices, default=Review.EACH)
    tools = JsonText(null=True)
    labels = JsonText(default=list)
    # Sealed: how many values it remembers under each name.
    seen = models.TextField(blank=True)
    started_at = models.DateTimeField(db_index=True)
    last_call_at = models.DateTimeField(null=True)
    # From here on the run takes no more calls.
    ended_at = models.DateTimeField(null=True)
    rollback_by = models.CharField(max_length=150, blank=True)

    class Meta:
        ordering = ["-started_at"]
        constraints = [
            models.UniqueConstraint(
                fields=["key"], condition=models.Q(standing=True, ended_at=None), name="one_standing_run_per_key"
            )
        ]

    def __str__(self) -> str:
        return self.id


class Worker(models.Model):
    """A live gateway process. Whatever is claimed by one that is missing here, or overdue, has lost its owner."""

    id = models.CharField(primary_key=True, max_length=24)
    alive_until = models.DateTimeField()

    def __str__(self) -> str:
        return self.id

    @classmethod
    def alive(cls, now: datetime) -> models.QuerySet["Worker"]:
        return cls.objects.filter(alive_until__gt=now, alive_until__lte=cls.furthest_lease(now))

    @staticmethod
    def furthest_lease(now: datetime) -> datetime:
        """One that ends later was renewed before the clock was set back."""
        return now + timedelta(seconds=settings.GOVSITE_LEASE_SECONDS) + CLOCK_SKEW
