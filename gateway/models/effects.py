"""What the gateway has seen happen, in the form that budgets and preconditions look it up."""

from django.db import models

from gateway.models.runs import Run


class Charge(models.Model):
    """One use of a budget. With its running `total`, a window's use is two look-ups however many calls it holds."""

    # The digest of the budget and the subject.
    account = models.CharField(max_length=64)
    # Empty for a person's interruptions.
    budget = models.CharField(max_length=64, blank=True)
    subject = models.CharField(max_length=200)
    at = models.DateTimeField()
    # Decimals as text: SQLite would store them as floats.
    amount = models.TextField()
    total = models.TextField()
    seq = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["account", "at", "id"]), models.Index(fields=["budget", "at"])]

    def __str__(self) -> str:
        return f"{self.amount} of {self.budget or 'interruptions'}"


class Observation(models.Model):
    """A run's most recently started call of one tool with the same matched arguments."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="observations", db_index=False)
    key = models.CharField(max_length=64)
    seq = models.BigIntegerField(db_index=True)
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)
    # Its arguments and unmasked result, sealed. Empty while it runs, and if it failed.
    evidence = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_observation_per_match")]

    def __str__(self) -> str:
        return f"Call {self.seq}"


class Remembered(models.Model):
    """One value of `run.seen`. It comes from an unmasked result, so it is sealed."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="remembered", db_index=False)
    name = models.TextField()
    # Keyed digests. The first is shared by values that an expression takes for equal, such as 1 and 1.0.
    key = models.CharField(max_length=32)
    identity = models.CharField(max_length=32)
    value = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["run", "name", "key"]), models.Index(fields=["run", "name", "id"])]

    def __str__(self) -> str:
        return f"A value of {self.name}"
