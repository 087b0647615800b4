"""The controls that need only the credential, the tool and the arguments. Each returns its denial, or None."""

from gateway.policy.compiled import Policy
from gateway.policy.controls.contact import message_of
from gateway.policy.controls.coverage import Guards
from gateway.policy.controls.credentials import Credential
from gateway.policy.controls.messages import BareAskError
from gateway.policy.decisions import Deny, Facts, Reason, RunFacts, Unconnected
from gateway.policy.hooks.arguments import completed
from gateway.policy.schema import arguments as schemas
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject


def switched_off(tool: Tool) -> Deny | None:
    return None if tool.active else Deny(Reason.TOOL_INACTIVE, "The tool or its server is switched off.")


def not_pinned(tool: Tool) -> Deny | None:
    return Deny(Reason.NOT_PINNED, f"The tool is withheld: {tool.pin_fault}.") if tool.pin_fault else None


def needs_forbidden_scope(policy: Policy, tool: Tool) -> Deny | None:
    if needed := tool.scopes & policy.forbidden:
        return Deny(Reason.FORBIDDEN_SCOPE, f"The tool needs {', '.join(sorted(needed))}, which no agent can hold.")
    return None


def lacks_scope(agent: Credential, tool: Tool) -> Deny | None:
    if not tool.scopes:
        return Deny(Reason.MISSING_SCOPE, "The tool has no scopes, so no agent reaches it.")
    if missing := tool.scopes - agent.scopes:
        return Deny(Reason.MISSING_SCOPE, f"The agent lacks {', '.join(sorted(missing))}.")
    return None


def above_clearance(agent: Credential, tool: Tool) -> Deny | None:
    if tool.spec.tier > agent.clearance:
        return Deny(Reason.CLEARANCE, f"The tool is tier {tool.spec.tier}, and the clearance is {agent.clearance}.")
    return None


def above_autonomy(agent: Credential, tool: Tool) -> Deny | None:
    needed = tool.spec.mode.least_autonomy
    if not agent.autonomy.covers(needed):
        return Deny(Reason.AUTONOMY, f"A {tool.spec.mode} tool needs autonomy {needed}, not {agent.autonomy}.")
    return None


def outside_run(run: RunFacts, tool: Tool) -> Deny | None:
    if run.tools is not None and tool.name not in run.tools:
        return Deny(Reason.OUTSIDE_RUN, "The run was started without this tool.")
    return None


def sends_scoped_argument(policy: Policy, held: frozenset[str], tool: Tool, arguments: JsonObject) -> Deny | None:
    if not tool.argument_scopes:
        return None
    for path, scope in tool.argument_scopes:
        if (scope not in held or scope in policy.forbidden) and path.sent_in(arguments):
            return Deny(Reason.ARGUMENT_SCOPE, f"You may not set {path}. Leave it out, or ask a person to set it.")
    # A key that nobody has reviewed could be another way to the same field.
    if key := schemas.unnamed_key(tool.offered_schema, arguments, [path for path, _ in tool.argument_scopes]):
        return Deny(Reason.UNKNOWN_ARGUMENT, f"{tool.name} takes only the arguments in its schema. Leave out {key}.")
    return None


def breaks_schema(agent: Credential, tool: Tool, arguments: JsonObject) -> Deny | None:
    view = tool.view_for(agent)
    if fault := schemas.explain(view.validator, arguments, view.schema):
        return Deny(Reason.INVALID_ARGUMENTS, f"Invalid arguments for {tool.name}: {fault}")
    return None


def incomplete(tool: Tool, arguments: JsonObject) -> Deny | None:
    if tool.client and completed(tool.client, tool.remote_name, arguments) != arguments:
        return Deny(Reason.INVALID_ARGUMENTS, f"Invalid arguments for {tool.name}: its paths are not as it names them.")
    return None


def bare_ask(tool: Tool, arguments: JsonObject) -> Deny | None:
    if tool.spec.contact is None or tool.spec.contact.text in arguments.keys() - {"gives", "asks"}:
        return None
    try:
        message_of(arguments)
    except BareAskError as error:
        return Deny(Reason.BARE_ASK, str(error))
    return None


def message_breaks_schema(tool: Tool, outgoing: JsonObject) -> Deny | None:
    if tool.spec.contact and (fault := schemas.explain(tool.validator, outgoing, tool.input_schema)):
        return Deny(Reason.INVALID_ARGUMENTS, f"{tool.name} cannot carry this message: {fault}")
    return None


def misspells_argument(tool: Tool, arguments: JsonObject) -> Deny | None:
    if name := tool.spellings.misspelt(arguments):
        return Deny(Reason.UNKNOWN_ARGUMENT, f"Spell the argument {name} exactly as the schema does, and only once.")
    return None


def breaks_strict_schema(guards: Guards, agent: Credential, tool: Tool, arguments: JsonObject) -> Deny | None:
    """A rule may rely on all that the schema says, such as that `to` is one address."""
    strict = (view := tool.view_for(agent)).strict
    if strict and (fault := schemas.explain(strict, arguments, view.schema)) and guards.read_arguments(agent.name):
        return Deny(Reason.INVALID_ARGUMENTS, f"Invalid arguments for {tool.name}: {fault}")
    return None


def own_grant(tool: Tool, facts: Facts) -> str | Deny:
    """The id of the grant that the call is to carry. It is empty for a server that has one credential for all."""
    if not tool.personal:
        return ""
    server, person, found = tool.spec.server, facts.run.person, facts.grant_at(tool.spec.server)
    if person and not isinstance(found, Unconnected):
        return found
    link, lapsed = found if isinstance(found, Unconnected) else ("their Connections page", False)
    if not person:
        advice = f"this call is in nobody's name. It needs a key of a person who has connected the server at {link}"
    elif lapsed:
        advice = f"the sign-in of {person} has lapsed. Ask them to connect it again at {link}"
    else:
        advice = f"{person} has not connected it. Ask them to connect it at {link}"
    return Deny(Reason.NOT_CONNECTED, f"Server {server} takes each person's own credential, and {advice}")
