"""The forbidden-path audit: every way by which an agent could exercise a forbidden scope."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from evals.forbidden_paths.probes import Path, paths_of, reaches
from evals.forbidden_paths.targets import targets_by_tool
from gateway.policy.compiled import Policy, compile_policy
from gateway.policy.controls.credentials import Mode
from gateway.policy.schema.arguments import open_objects
from gateway.policy.written.specs import PinSpec, Snapshot

__all__ = ["Path", "PathAudit", "Unreviewed", "audit"]


@dataclass(frozen=True, slots=True)
class Unreviewed:
    """An argument of a reachable write that takes any keys, so that nobody has seen what it can set."""

    agent: str
    tool: str
    argument: str

    def __str__(self) -> str:
        return f"{self.agent} reaches {self.tool}, whose argument {self.argument} takes an open-ended object."


@dataclass(frozen=True, slots=True)
class PathAudit:
    paths: tuple[Path, ...] = ()
    unreviewed: tuple[Unreviewed, ...] = ()

    @property
    def closed(self) -> bool:
        return not self.paths


def audit(snapshot: Snapshot, forbidden: Collection[str]) -> PathAudit:
    """`forbidden` adds to the scopes that are always forbidden."""
    policy = compile_policy(_all_pinned(snapshot), also_forbidden=forbidden)
    targets, agents = targets_by_tool(snapshot, policy.forbidden), sorted(snapshot.agents)
    return PathAudit(
        tuple(path for agent in agents for path in paths_of(policy, agent, targets)),
        tuple(each for agent in agents for each in _unreviewed(policy, agent)),
    )


def _all_pinned(snapshot: Snapshot) -> Snapshot:
    """A tool that only waits for its pin is not closed: accepting a definition would open it."""
    pins = {
        name: PinSpec(definition={"name": tool.remote_name or name, "inputSchema": {"type": "object"}})
        for name, tool in snapshot.tools.items()
    }
    pins |= {name: PinSpec(definition=pin.definition) for name, pin in snapshot.pins.items()}
    return snapshot.model_copy(update={"pins": pins})


def _unreviewed(policy: Policy, agent: str) -> Iterator[Unreviewed]:
    for name, tool in policy.tools.items():
        # A client's own tool has no server's schema: the gateway names only the arguments that it judges.
        if tool.spec.mode is not Mode.READ and not tool.client and reaches(policy, agent, name):
            schema = tool.view_for(policy.agents[agent]).listing["inputSchema"]
            yield from (Unreviewed(agent, name, argument) for argument in open_objects(schema))
