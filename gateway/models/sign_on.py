"""What sign-on keeps beside allauth's own tables."""

from django.conf import settings
from django.db import models


class CodeGuard(models.Model):
    """One person's recent one-time codes. They are in the database so that every process counts the same tries."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    # Wrong codes since the last right one.
    failures = models.PositiveIntegerField(default=0)
    closed_until = models.DateTimeField(null=True)
    # Each code that was accepted and is not yet too old to work, with its Unix time.
    spent = models.JSONField(default=dict)
    # How often their app has been removed. No session outlives a change of this.
    removals = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"Codes of user {self.user_id}"
