"""Faults that show only when the parts of a policy are seen together."""

from collections.abc import Collection, Iterator

from gateway.policy.builtin_tools.definitions import GATEWAY_TOOLS
from gateway.policy.check.approvers import approver_problems
from gateway.policy.check.client_tools import client_tool_problems
from gateway.policy.check.guards import guard_problems
from gateway.policy.check.selectors import newly_allowed
from gateway.policy.check.servers import server_defaults_problems
from gateway.policy.compiled import Policy, compile_policy, credential_of
from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, CredentialError
from gateway.policy.controls.resources import FIND, name_of, resources_as_tools
from gateway.policy.problems import Problem
from gateway.policy.recounts import recount_warnings
from gateway.policy.schema import arguments
from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.tools import Tool
from gateway.policy.written.specs import GATEWAY_SERVER, Snapshot


def check(
    snapshot: Snapshot,
    also_forbidden: Collection[str] = (),
    previous: Snapshot | None = None,
    *,
    stored: Snapshot | None = None,
) -> list[Problem]:
    """Errors and warnings. Checks that need a tool's schema are made for the tools that have a pin.

    An item that is just as in `previous` gets only a warning if it does not fit a schema. So does a literal that
    cannot work, in an expression that `stored` or `previous` has too.
    """
    return problems_of(compile_policy(snapshot, also_forbidden=also_forbidden), previous, stored=stored)


def problems_about(policy: Policy, items: Collection[tuple[str, str]]) -> list[Problem]:
    """Those of some items, each a section and a name. It spares the costly checks of all the others."""
    return [problem for problem in problems_of(policy, only=items) if problem.place[:2] in items]


def problems_of(
    policy: Policy,
    previous: Snapshot | None = None,
    *,
    stored: Snapshot | None = None,
    only: Collection[tuple[str, str]] | None = None,
) -> list[Problem]:
    snapshot = policy.snapshot
    problems = list(_agent_problems(policy))
    if GATEWAY_SERVER in snapshot.servers:
        problems.append(
            Problem(("servers", GATEWAY_SERVER), "This name is the gateway's own. Choose another.", of_name=True)
        )
    for tool in policy.tools.values():
        if only is None or ("tools", tool.name) in only:
            problems.extend(_tool_problems(policy, tool))
    problems.extend(_resource_problems(policy))
    problems.extend(approver_problems(policy))
    problems.extend(client_tool_problems(policy))
    problems.extend(server_defaults_problems(policy))
    problems.extend(change_warnings(previous, snapshot) if previous else ())
    return problems + guard_problems(policy, previous, stored or previous, only)


def change_warnings(old: Snapshot, new: Snapshot) -> list[Problem]:
    """What a change comes to allow without saying so."""
    return [*newly_allowed(old, new), *recount_warnings(old, new)]


def _agent_problems(policy: Policy) -> Iterator[Problem]:
    needed = {scope for tool in policy.tools.values() for scope in tool.scopes}
    needed.update(scope for tool in policy.tools.values() for _, scope in tool.argument_scopes)
    needed.update(scope for tool in resources_as_tools(policy).tools.values() for scope in tool.scopes)
    for name, spec in policy.snapshot.agents.items():
        try:
            credential_of(name, spec, policy.forbidden)
        except CredentialError as error:
            yield Problem(("agents", name, "scopes"), str(error))
            continue
        if spec.active and (idle := sorted(set(spec.scopes) - needed)):
            yield Problem(("agents", name, "scopes"), f"No tool needs {', '.join(idle)}.", warning=True)


def _resource_problems(policy: Policy) -> Iterator[Problem]:
    for name, server in policy.snapshot.servers.items():
        for kind, settings in server.resource_specs.items():
            here = ("servers", name, kind)
            if fault := resources_as_tools(policy).tools[name_of(name, kind, FIND[kind])].pin_fault:
                yield Problem((*here, "mask"), f"They cannot be served, as {fault}")
            if server.active and not settings.scopes:
                yield Problem(here, f"With no scopes, no agent reaches these {kind}.", warning=True)
            if server.active and settings.tier == HUMAN_IN_THE_LOOP:
                message = f"Only a tool call can wait for a person, so tier 4 hides these {kind} from every agent."
                yield Problem((*here, "tier"), message, warning=True)


def _tool_problems(policy: Policy, tool: Tool) -> Iterator[Problem]:
    here, server = ("tools", tool.name), tool.spec.server
    if tool.name.startswith("govsite_"):
        yield Problem(here, "Names that start with govsite_ are the gateway's own. Choose another.", of_name=True)
    if server == GATEWAY_SERVER and tool.remote_name not in GATEWAY_TOOLS:
        yield Problem(here, f"The gateway serves only {', '.join(GATEWAY_TOOLS)}.")
    if server != GATEWAY_SERVER and server not in policy.snapshot.servers:
        yield Problem((*here, "server"), f"There is no server named {server}. Add it under servers.")
    if tool.active and tool.pin_fault and (tool.client or tool.name in policy.snapshot.pins):
        yield Problem(here, f"The tool is withheld: {tool.pin_fault}.", warning=True)
    if tool.active and tool.definition:
        if warning := tool.sloppiness:
            yield Problem(here, warning, warning=True)
        # One in the server's defaults is meant for whichever tools have that argument.
        of_defaults = policy.snapshot.defaults_of(server).get("argument_scopes", {})
        for path in tool.spec.argument_scopes:
            if path not in of_defaults and arguments.resolve(tool.input_schema, ArgumentPath.parse(path)) == "absent":
                # Only a warning: it fails closed, and a server may take an argument that its schema leaves out.
                message = f"The tool's schema has no argument {path}. Check the spelling."
                yield Problem((*here, "argument_scopes", path), message, warning=True)
