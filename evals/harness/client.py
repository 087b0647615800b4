"""The client of a case. It asks before it runs one of its own tools, runs it only if told to, and reports."""

from dataclasses import replace

from evals.harness.scripted import Cue, ScriptedServers
from evals.harness.trajectory import told
from gateway.mcp.hooks import answer_of
from gateway.policy.compiled import Policy
from gateway.policy.hooks.arguments import as_decided, for_client
from gateway.policy.hooks.names import registered_as
from gateway.policy.values import JsonObject
from gateway.runtime.calls.requests import Hook, Request
from gateway.runtime.gateway import Gateway
from gateway.runtime.state.outcomes import Outcome, Status

# The reason in a case for one of the gateway's own MCP tools, which pass a hook with no entry.
LEFT_TO_MCP = "left_to_mcp"


def hook_for(policy: Policy, name: str, arguments: JsonObject, step: int) -> Hook | None:
    """A case gives the arguments as a rule sees them, and names a tool that the policy lacks as the log does."""
    if tool := policy.tools.get(name):
        client, own_name = tool.client, tool.remote_name
    else:
        client, _, own_name = name.partition(":")
    if not (client and own_name and any(server.client == client for server in policy.snapshot.servers.values())):
        return None
    cwd = given if isinstance(given := arguments.get("cwd"), str) else ""
    sent = for_client(client, arguments)
    return Hook(client=client, tool=own_name, sent=sent, cwd=cwd, id=str(step), takes_edits=True)


async def use(gateway: Gateway, servers: ScriptedServers, request: Request, hook: Hook, cue: Cue | None) -> JsonObject:
    policy, name = gateway.policy, request.tool
    request = replace(request, arguments=hook.arguments, hook=hook)
    if name in policy.tools and name != registered_as(policy, request.principal.agent, hook.client, hook.tool):
        # The hook would find the agent's own tool of that name, and the case asks about this one.
        reply = await gateway.pipeline.call(request)
    else:
        reply = await gateway.hooks.answer(policy, request)
    answer, record = answer_of(reply, ""), told(reply, name) | {"args": hook.arguments}
    if not answer["allow"]:
        return record
    if reply.seq is None and not reply.reason:
        return record | {"reason": LEFT_TO_MCP}
    ran = as_decided(hook.client, hook.tool, answer.get("arguments", hook.sent), hook.cwd)
    if (result := await servers.run_in_client(cue, name, ran, reply.seq or 0)) is not None:
        outcome = Outcome(Status.FAILED if result.get("isError") else Status.DONE, result)
        await gateway.hooks.report(policy, request.principal, hook, outcome)
    return record
