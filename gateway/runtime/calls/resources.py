"""Places a request for resources or prompts with the servers that answer it. Each send is a call of the pipeline.

Only servers within the agent's reach are consulted, so nothing in an answer depends on a hidden one.
"""

import asyncio
from dataclasses import replace

from gateway.policy.compiled import Policy
from gateway.policy.controls.resources import COMPLETE, FIND, LISTINGS, name_of, servers_in_reach
from gateway.policy.decisions import Allow, Reason, RunFacts
from gateway.policy.values import JsonObject
from gateway.runtime.calls.pipeline import Pipeline
from gateway.runtime.calls.requests import Request
from gateway.runtime.state.replies import Reply, error_result


async def consult(pipeline: Pipeline, policy: Policy, request: Request) -> Reply:
    """The request's `tool` is `resources` or `prompts`. `policy` only chooses whom to ask: each send is decided."""
    principal, kind = request.principal, request.tool
    servers = servers_in_reach(policy, principal.agent, kind, RunFacts(tools=principal.tools))
    if request.method in LISTINGS:
        replies = await asyncio.gather(*(pipeline.call(_to(server, request)) for server in servers))
        return _merged(request.method, replies)
    if len(servers) == 1:
        return await pipeline.call(_to(servers[0], request))

    subject = request.arguments["ref"] if request.method == COMPLETE else request.arguments
    key = "uri" if kind == "resources" else "name"
    finding = replace(request, method=FIND[kind], arguments={key: subject[key]}, progress=None)
    matched = []
    for server in servers:
        reply = await pipeline.call(_to(server, finding))
        if reply.result.get("isError"):
            # It may be this server's, and must not fall to the next.
            return _unquoted(server, reply)
        if reply.result["listed"]:
            return await pipeline.call(_to(server, request))
        if reply.result.get("matched"):
            matched.append(server)
    return await pipeline.call(_to(matched[0], request) if matched else request)


def _to(server: str, request: Request) -> Request:
    return replace(request, tool=name_of(server, request.tool, request.method))


def _unquoted(server: str, failed: Reply) -> Reply:
    """A search sets no label, so what the server said of its failure stays in the log."""
    if failed.verdict != Allow.verdict and failed.reason != Reason.NOT_SENT:
        return failed
    text = f"Nothing was sent. Server {server} did not say what it offers. An admin can see why in entry {failed.seq}."
    return replace(failed, result=error_result(text))


def _merged(method: str, replies: list[Reply]) -> Reply:
    """A server that fails is left out, unless all do."""
    answered = [reply for reply in replies if not reply.result.get("isError")]
    if not answered and (told := [reply for reply in replies if not reply.withheld]):
        return told[0]
    listing = LISTINGS[method]
    items: dict[str, JsonObject] = {}
    for reply in answered:
        for item in reply.result[listing.items]:
            items.setdefault(item[listing.identity], item)
    return Reply(verdict="", reason="", result={listing.items: list(items.values())})
