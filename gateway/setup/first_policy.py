"""The policy file that init writes."""

from collections.abc import Mapping

from django.conf import settings

from gateway.policy.controls.credentials import Autonomy, Mode
from gateway.policy.file.export import export
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import DEFAULT_APPROVERS, AgentSpec, Registry, ServerSpec, ToolSpec
from gateway.setup.proposing import OFF, Proposal, propose_previews
from gateway.upstreams.tools.proposals import propose_scope

# Under the five minutes that coding clients wait by default.
HOLD_SECONDS = 240.0
# A working day.
ALLOWANCE_HOURS = 8

_HEADING = """\
# A read runs at once, and a write waits for a member of the group "approvers".
# <stored> stands for a secret that Govsite keeps encrypted. This file holds none.
# After an edit, run `govsite policy apply` on this file.
"""


def first_policy(
    servers: Mapping[str, ServerSpec], proposals: Mapping[str, Proposal], agent: str, *, recommended: bool
) -> str:
    """Unless `recommended`, it has none of the settings that came after the first release."""
    tools = {name: _tool(name, proposal) for name, proposal in proposals.items()}
    scopes = tuple(scope for tool in tools.values() if tool.active for scope in tool.scopes)
    spec = AgentSpec(autonomy=Autonomy.PROPOSE, scopes=scopes, used_by=(DEFAULT_APPROVERS,))
    if recommended:
        spec = spec.model_copy(update={"hold": HOLD_SECONDS})
        servers = {name: _recommended(name, server) for name, server in servers.items()}
        previews = propose_previews(proposals)
        for name, proposal in proposals.items():
            allowances = None if proposal.always_asks else ALLOWANCE_HOURS * 3600.0
            asking_less = {"read_when": proposal.read_when, "preview": previews.get(name), "allowances": allowances}
            tools[name] = tools[name].model_copy(update=asking_less)
    return _HEADING + export(Registry(servers=dict(servers), tools=tools, agents={agent: spec}))


def _tool(name: str, proposal: Proposal) -> ToolSpec:
    mode = Mode.WRITE if proposal.mode == OFF else Mode(proposal.mode)
    return ToolSpec(
        server=proposal.server,
        remote_name="" if proposal.definition["name"] == name else proposal.definition["name"],
        mode=mode,
        scopes=(_scope(proposal.server, mode),),
        labels=proposal.labels,
        active=proposal.mode != OFF,
    )


def _recommended(name: str, server: ServerSpec) -> ServerSpec:
    """The defaults are a write's even where most tools read, since a tool that is added later starts from them."""
    defaults: JsonObject = {"scopes": [_scope(name, Mode.WRITE)], "allowances": f"{ALLOWANCE_HOURS}h"}
    return server.model_copy(update={"separate": "person", "defaults": defaults})


def _scope(server: str, mode: Mode) -> str:
    return propose_scope(server, mode, settings.GOVSITE_FORBIDDEN_SCOPES)
