"""A tool call on a live connection: the pin is checked, the call is sent once, and the result is tidied."""

from mcp.shared.inbound import mcp_param_headers
from mcp_types import INVALID_REQUEST, SERVER_INFO_META_KEY, CallToolResult

from gateway.costs.aside import aside_if_heavy
from gateway.costs.batches import in_batches
from gateway.costs.unions import with_first_fit
from gateway.policy.decisions import Permit
from gateway.policy.values import JsonObject, flaw
from gateway.upstreams.connection import Connection
from gateway.upstreams.diagnosis import about
from gateway.upstreams.faults import OutcomeUnknown, PinMismatch, ServerRefused
from gateway.upstreams.progress import Progress
from gateway.upstreams.secrets.redaction import redact
from gateway.upstreams.target import Target
from gateway.upstreams.tools.catalog import Catalog

# These describe the hop from the server to the gateway, and would be untrue of the hop to the agent.
_HOP_FIELDS = ("resultType", "ttlMs", "cacheScope")
# Beyond what the JSON parser accepts, so that depth alone never fails a result here.
ANY_DEPTH = 256
_RESULT = with_first_fit(CallToolResult)


async def call_tool(connection: Connection, catalog: Catalog, permit: Permit, progress: Progress | None) -> JsonObject:
    target = connection.target
    offer = catalog.get(permit.remote_name)
    if offer is None or not offer.is_as_pinned(permit):
        if target.grant:
            lack = "does not offer" if offer is None else "has another definition than the pinned one for"
            raise PinMismatch(about(target, f"{lack} the tool {permit.remote_name} with this person's own credential"))
        change = "no longer offers" if offer is None else "has changed the definition of"
        raise PinMismatch(about(target, f"{change} the tool {permit.remote_name}; an admin must review it"))
    result = await connection.request(
        "tools/call",
        {"name": permit.remote_name, "arguments": permit.arguments},
        headers=mcp_param_headers(offer.mirrored, permit.arguments),
        progress=redacting(progress, target) if progress else None,
    )
    return await aside_if_heavy(result, _tidied, result, target)


def redacting(progress: Progress, target: Target) -> Progress:
    async def relay(done: float, total: float | None, message: str | None) -> None:
        await progress(done, total, redact(message, target.hidden))

    return relay


def _tidied(result: JsonObject, target: Target) -> JsonObject:
    if result.get("resultType") == "input_required":
        raise ServerRefused(about(target, "asked for more input, which the gateway does not relay"), INVALID_REQUEST)
    if "structuredContent" in result:
        # Required by the specification, but the TypeScript SDK lets a server leave it out.
        result.setdefault("content", [])
    if problem := _problem(result):
        raise OutcomeUnknown(about(target, f"sent an unusable result: {problem}"))
    tidied = {key: value for key, value in result.items() if key not in (*_HOP_FIELDS, "_meta")}
    # A server must not be able to speak in the gateway's name.
    meta = {
        key: value
        for key, value in (result.get("_meta") or {}).items()
        if key != SERVER_INFO_META_KEY and not key.startswith("govsite/")
    }
    return tidied | {"_meta": meta} if meta else tidied


def _problem(result: JsonObject) -> str | None:
    if result.get("resultType", "complete") != "complete":
        return "it is not a complete result"
    try:
        for batch in in_batches(result, "content"):
            _RESULT.model_validate(batch, by_name=False)
    except ValueError:
        return "it does not have the form of a tool result"
    return flaw(result, depth=ANY_DEPTH)
