"""What a sync tells the person who asked. It goes by what stands, since a serving gateway often records news first."""

from dataclasses import dataclass

from gateway.models import PolicyVersion
from gateway.policy.problems import some_of
from gateway.registry.catalog import GATEWAY, Summary, activation_advice, summary_prefix
from gateway.registry.in_force import current_policy
from gateway.registry.servers.instructions import instructions_of

_MEANINGS = {
    "new": "new, and switched off",
    "changed": "changed, and withheld until an admin accepts the change",
    "missing": "no longer listed",
    "restored": "as pinned again",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class SyncReport:
    headline: str
    # Which tools, and what that means for them.
    news: list[str]
    # What an admin can do next.
    advice: str
    new_instructions: bool


def sync_report(server: str, recorded: Summary) -> SyncReport:
    snapshot = current_policy().snapshot
    tools = {name: tool for name, tool in snapshot.tools.items() if tool.server == server}
    status = {name: pin.status for name, pin in snapshot.pins.items() if name in tools}
    off = [name for name, tool in tools.items() if not tool.active]
    standing = Summary(
        new=recorded.new,
        changed=[name for name in status if status[name] == "changed"],
        # Switching such a tool off is all that an admin can do about it.
        missing=[
            name for name in status if status[name] == "missing" and (name in recorded.missing or name not in off)
        ],
        restored=recorded.restored,
    )
    advice = activation_advice(server)
    return SyncReport(
        headline=f"{len(off)} switched off" if off and not standing and _found_by_gateway(server) else str(standing),
        news=[
            f"{means}: {', '.join(names)}" for kind, means in _MEANINGS.items() if (names := getattr(standing, kind))
        ],
        advice=f"{advice} Still off: {some_of(off)}." if advice and off != standing.new else advice,
        new_instructions=instructions_of(server).offered is not None,
    )


def _found_by_gateway(server: str) -> bool:
    """Whether the server's latest news was recorded with nobody there to be told."""
    latest = PolicyVersion.objects.filter(summary__startswith=summary_prefix(server)).order_by("-version")
    return latest.values_list("actor", flat=True).first() == GATEWAY
