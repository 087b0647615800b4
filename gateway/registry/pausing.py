"""The switch that pauses all agents. Their calls are denied, and what is approved or bundled is held until it ends."""

from gateway.models import Pause, PolicyVersion
from gateway.policy.written.specs import ALL_AGENTS
from gateway.registry.changes import governed_change

_PAUSE = "Pause all agents"


def last_pause(version: int) -> int | None:
    """The version, up to this one, that paused them. It tells one pause from the next."""
    return PolicyVersion.objects.filter(summary=_PAUSE, version__lte=version).values_list("version", flat=True).first()


def set_paused(paused: bool, *, actor: str) -> None:
    with governed_change(actor, _PAUSE if paused else "Resume all agents") as change:
        if paused:
            Pause.objects.get_or_create(name=ALL_AGENTS, defaults={"by": actor})
        else:
            Pause.objects.filter(name=ALL_AGENTS).delete()
        change.adopted.add(("pauses", ALL_AGENTS))
