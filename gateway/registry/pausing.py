"""The switch that pauses all agents. Their calls are denied, and what is approved or bundled is held until it ends."""

from gateway.models import Pause
from gateway.policy.written.specs import ALL_AGENTS
from gateway.registry.changes import governed_change


def set_paused(paused: bool, *, actor: str) -> None:
    with governed_change(actor, "Pause all agents" if paused else "Resume all agents") as change:
        if paused:
            Pause.objects.get_or_create(name=ALL_AGENTS, defaults={"by": actor})
        else:
            Pause.objects.filter(name=ALL_AGENTS).delete()
        change.adopted.add(("pauses", ALL_AGENTS))
