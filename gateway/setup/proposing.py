"""What init proposes for each tool."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gateway.policy.schema.definitions import definition_fault, usable_definition
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import PreviewSpec
from gateway.registry.in_force import current_policy
from gateway.setup.clients.restrictions import Restriction
from gateway.setup.previews import propose_preview
from gateway.setup.reads import Reads, reads_of
from gateway.setup.workspaces import Workspace
from gateway.upstreams.tools.catalog import Listing
from gateway.upstreams.tools.proposals import UNTRUSTED, is_outside_read, propose_mode, propose_name, registrable

OFF = "off"


@dataclass
class Proposal:
    server: str
    definition: JsonObject
    # A mode, or OFF.
    mode: str
    # Why it cannot be switched on, if it cannot.
    fault: str | None
    labels: tuple[str, ...] = ()
    # Why the mode is not the one that the server's claims would give.
    reason: str = ""
    # Whether every call of it is to wait, so that it gets neither `read_when` nor `allowances`.
    always_asks: bool = False
    workspace: Workspace = field(default_factory=Workspace)
    # Only of a tool that can both read and write.
    recognised: Reads | None = None

    @property
    def reads(self) -> Reads | None:
        return self.recognised if self.mode == "write" and not self.always_asks else None

    @property
    def read_when(self) -> str | None:
        return self.reads.condition(self.workspace) if self.reads and not self.reads.lacks(self.workspace) else None


def propose_tools(
    listed: Mapping[str, Listing],
    restrictions: Mapping[str, Sequence[Restriction]] | None = None,
    *,
    recommended: bool = False,
    workspaces: Mapping[str, Workspace] | None = None,
) -> dict[str, Proposal]:
    """By the tool's new name. Of two servers that want the same one, the first gets it."""
    snapshot = current_policy().snapshot
    # An earlier `servers sync` may have named them already.
    names = {(tool.server, tool.remote_name or name): name for name, tool in snapshot.tools.items()}
    proposals: dict[str, Proposal] = {}
    for server, found in listed.items():
        own = list((restrictions or {}).get(server, ()))
        own.append(Restriction("its _meta, as it is for an app", tuple(map(glob.escape, found.for_apps))))
        for definition in sorted((d for d in found if registrable(d["name"])), key=lambda d: d["name"]):
            remote_name = definition["name"]
            name = names.get((server, remote_name)) or propose_name(server, remote_name, {*proposals, *snapshot.tools})
            proposals[name] = _proposal(server, definition, own, recommended)
            proposals[name].workspace = (workspaces or {}).get(server, Workspace())
    return proposals


def propose_previews(proposals: Mapping[str, Proposal]) -> dict[str, PreviewSpec]:
    """By the modes as they stand, so that no preview calls a tool that the user has taken off the reads."""
    reads: dict[str, dict[str, JsonObject]] = {}
    for name, proposal in proposals.items():
        if proposal.mode == "read":
            reads.setdefault(proposal.server, {})[name] = usable_definition(proposal.definition)
    return {
        name: preview
        for name, proposal in proposals.items()
        if proposal.mode == "write"
        and (preview := propose_preview(usable_definition(proposal.definition), reads.get(proposal.server, {})))
    }


def _proposal(server: str, definition: JsonObject, restrictions: Sequence[Restriction], recommended: bool) -> Proposal:
    if fault := definition_fault(definition):
        return Proposal(server, definition, OFF, fault, reason=f"its {fault}")
    proposal = Proposal(server, definition, propose_mode(definition), None)
    proposal.recognised = reads_of(usable_definition(definition)) if recommended else None
    if recommended and is_outside_read(definition):
        proposal.mode, proposal.labels = "read", (UNTRUSTED,)
    if covering := [restriction for restriction in restrictions if restriction.covers(definition["name"])]:
        strictest = min(covering, key=lambda restriction: restriction.asks)
        proposal.mode, proposal.reason = "write" if strictest.asks else OFF, f"by {strictest.origin}"
        proposal.always_asks = strictest.asks
    return proposal
