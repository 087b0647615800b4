"""The MCP methods for resources, prompts and completion. Nothing is decided here."""

from functools import partial
from typing import Any, NoReturn

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from gateway.mcp.handlers import PRIVATE, Context, reply_of, request_of, visit_of
from gateway.mcp.results import respond, shaped
from gateway.mcp.revisions import well_formed
from gateway.policy.controls.resources import COMPLETE, LISTINGS
from gateway.policy.values import JsonObject
from gateway.runtime.calls.resources import consult
from gateway.runtime.state.replies import DECISION_KEY, Reply
from gateway.upstreams.resources import MISADDRESSED, RESOURCE_NOT_FOUND

# The form of each method's parameters, and those of them that a server is sent.
_METHODS: dict[str, tuple[type[types.RequestParams], set[str]]] = {
    **{method: (types.PaginatedRequestParams, set()) for method in LISTINGS},
    "resources/read": (types.ReadResourceRequestParams, {"uri"}),
    "prompts/get": (types.GetPromptRequestParams, {"name", "arguments"}),
    COMPLETE: (types.CompleteRequestParams, {"ref", "argument", "context"}),
}


def serve_resources(server: Server[Any]) -> None:
    for method, (form, _) in _METHODS.items():
        server.add_request_handler(method, form, partial(_answer, server, method))


async def _answer(server: Server[Any], method: str, context: Context, params: types.RequestParams) -> NoReturn:
    """It leaves a result in `Visit.response`, and raises even then, so that the SDK has nothing to write."""
    visit = visit_of(context)
    arguments = params.model_dump(mode="json", by_alias=True, exclude_none=True, include=_METHODS[method][1])
    subject = arguments.get("ref", arguments)
    kind = "resources" if method.startswith("resources/") or "uri" in subject else "prompts"
    request = request_of(context, kind, arguments, method)
    reply = await reply_of(visit, consult(visit.gateway.pipeline, visit.gateway.policy, request))
    if reply.withheld or (reply.result.get(MISADDRESSED) and not reply.text):
        raise _not_found(context, subject)
    result = reply.tool_result(visit.address) if reply.verdict else reply.result
    if result.get("isError"):
        raise MCPError(_code_of(reply), reply.text, {DECISION_KEY: result["_meta"][DECISION_KEY]})
    cached = PRIVATE if method in LISTINGS or method == "resources/read" else {}
    visit.response = await respond(
        server, visit.exchange, reply, lambda: shaped(method, context.protocol_version, well_formed(result) | cached)
    )
    raise MCPError(types.INTERNAL_ERROR, "The endpoint sends that response in place of this error.")


def _code_of(reply: Reply) -> int:
    return types.INVALID_PARAMS if reply.result.get(MISADDRESSED) else types.INTERNAL_ERROR


def _not_found(context: Context, subject: JsonObject) -> MCPError:
    if "uri" not in subject:
        return MCPError(types.INVALID_PARAMS, f"Unknown prompt: {subject['name']}")
    code = types.INVALID_PARAMS if context.protocol_version in MODERN_PROTOCOL_VERSIONS else RESOURCE_NOT_FOUND
    return MCPError(code, "Resource not found", {"uri": subject["uri"]})
