"""Agents and their keys."""

from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.signals import m2m_changed
from django.dispatch import receiver
from django.utils import timezone

from gateway.models.columns import JsonText, choices_of
from gateway.models.registry import TIERS, Scope
from gateway.policy.controls.credentials import Autonomy, refuse_forbidden_scopes


class Agent(models.Model):
    name = models.CharField(max_length=64, unique=True)
    description = models.TextField(blank=True, help_text="What it is for. Approvers see this.")
    active = models.BooleanField(default=True, help_text="An agent that is switched off can call nothing.")
    autonomy = models.CharField(
        max_length=10,
        choices=choices_of(Autonomy),
        default=Autonomy.READ_ONLY.value,
        help_text="propose: its writes wait for a person. contact: it can also message people. "
        "act: it also writes unattended, where a rule allows.",
    )
    clearance = models.PositiveSmallIntegerField(
        choices=TIERS, default=3, help_text="The highest tier that it reaches."
    )
    scopes = models.ManyToManyField(Scope, blank=True, related_name="agents")
    used_by = JsonText(
        default=list,
        blank=True,
        help_text="The groups whose members may connect a client as this agent, by OAuth. Empty means nobody.",
    )
    calls_per_minute = models.PositiveIntegerField(
        null=True, blank=True, help_text="Empty means GOVSITE_CALLS_PER_MINUTE."
    )
    reset_after = models.CharField(
        max_length=20,
        blank=True,
        help_text="Idleness after which its standing run ends and loses its labels, such as 8h. Empty means never.",
    )
    hold = models.CharField(
        max_length=20,
        default="0s",
        blank=True,
        help_text="How long a call that waits for a person is kept open, such as 4m. With 0s it is answered at once.",
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


@receiver(m2m_changed, sender=Agent.scopes.through)
def _refuse_forbidden_grant(instance: Agent | Scope, action: str, pk_set: set[int], **_: Any) -> None:
    if action != "pre_add":
        return
    if isinstance(instance, Scope):
        agent, scopes = "in question", [instance.name]
    else:
        agent, scopes = instance.name, list(Scope.objects.filter(pk__in=pk_set).values_list("name", flat=True))
    refuse_forbidden_scopes(agent, scopes, settings.GOVSITE_FORBIDDEN_SCOPES)


class Key(models.Model):
    """A bearer secret. Only its digest is stored."""

    id = models.CharField(primary_key=True, max_length=24, editable=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="keys")
    label = models.CharField(max_length=100, blank=True, help_text="Where it is used, such as a laptop's name.")
    launcher = models.BooleanField(default=False, help_text="It starts the agent's task runs, and calls no tools.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True, help_text="Empty means never.")
    revoked_at = models.DateTimeField(null=True, editable=False)
    # The key that it was rotated from.
    replaces = models.CharField(max_length=24, blank=True, editable=False)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.id

    @property
    def person(self) -> str:
        """In whose name it calls, if anyone's."""
        consent = getattr(self, "consent", None)
        return str(consent.user.username) if consent and consent.user else ""


class CallRate(models.Model):
    """An agent's calls in the minute that began at `since`, across all processes."""

    agent = models.CharField(primary_key=True, max_length=64)
    since = models.DateTimeField()
    calls = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.agent


class Pause(models.Model):
    """While this row is in the policy, no agent's call is sent."""

    name = models.CharField(primary_key=True, max_length=64)
    by = models.CharField(max_length=200)

    def __str__(self) -> str:
        return f"Pause by {self.by}"
