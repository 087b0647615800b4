"""Notifications on their way."""

from django.db import models

from gateway.models.columns import JsonText


class Lookout(models.Model):
    """One row, made when a channel is first set. The process that moves it on announces what it passed."""

    # The last entry of the log that has been considered, and the moment up to which reminders have been.
    seq = models.BigIntegerField()
    reminded_to = models.DateTimeField()
    # Where the pages were last served, for links when there is no public address.
    address = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Lookout at {self.seq}"


class Notification(models.Model):
    """One message in the outbox. It names its matters, and is worded at each try from those that are still open."""

    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        # All of its matters were settled first.
        DROPPED = "dropped"
        FAILED = "failed"

    # What the receiver knows it by, at every try.
    label = models.CharField(max_length=24)
    channel = models.CharField(max_length=160)
    # A user's name, or empty for a channel that people share.
    recipient = models.CharField(max_length=150, blank=True)
    matters = JsonText(default=list)
    state = models.CharField(max_length=10, choices=State.choices, default=State.WAITING, db_index=True)
    created_at = models.DateTimeField(db_index=True)
    # The process that raises `tries` makes that try, and has until `due_at` for it.
    tries = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField()
    # When its channel last took it or failed to, and why it failed.
    tried_at = models.DateTimeField(null=True)
    fault = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["channel", "recipient", "tried_at"], name="notification_tried")]

    def __str__(self) -> str:
        return self.label


class Alarm(models.Model):
    """The last failure of one check on the log. It is kept outside the log, which is what is in doubt."""

    class Check(models.TextChoices):
        VERIFY = "verify"
        CHECKPOINT = "checkpoint"

    name = models.CharField(primary_key=True, max_length=20, choices=Check.choices)
    raised_at = models.DateTimeField()
    # Whether the check has not passed since.
    standing = models.BooleanField(default=True)
    announced = models.BooleanField(default=False)
    # When it last failed, why, and the first bad entry. An alarm from an earlier release has none of these.
    failed_at = models.DateTimeField(null=True)
    fault = models.TextField(blank=True)
    suspect = models.BigIntegerField(null=True)
    # The origin, size and root of a checkpoint that the log disagreed with.
    checkpoint = JsonText(null=True)

    def __str__(self) -> str:
        return self.name
