"""Counts of entries that are alike. `audit.index.counts` keeps them, and nothing but pages reads them."""

from django.db import models


class Count(models.Model):
    tool = models.TextField()
    kind = models.TextField()
    # A decision's verdict, an outcome's status, or a vote.
    result = models.TextField()
    reason = models.TextField()
    rule = models.TextField()
    entries = models.BigIntegerField()
    # The number of the latest of them.
    last = models.BigIntegerField()

    class Meta:
        abstract = True


_ALIKE = ("tool", "kind", "result", "reason", "rule")


class DayCount(Count):
    """Of one agent or one person, on one day in UTC. The other name is empty."""

    day = models.DateField()
    agent = models.TextField()
    person = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "agent", "person", *_ALIKE], name="day_count")]
        indexes = [models.Index(fields=["agent", "person", "day"], name="day_count_name")]

    def __str__(self) -> str:
        return f"{self.agent or self.person} on {self.day}"


class UseCount(Count):
    """Of one agent's decisions, since the log began."""

    agent = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", *_ALIKE], name="use_count")]

    def __str__(self) -> str:
        return f"{self.agent} and {self.tool}"
