"""A server's result, written as the client's revision has it.

The SDK's models say what that is. Its server would apply them on the event loop, however large the result.
"""

import logging
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, get_args

from mcp import MCPError
from mcp.server import Server
from mcp_types import INTERNAL_ERROR, SERVER_INFO_META_KEY
from mcp_types.methods import SERVER_RESULTS, serialize_server_result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel
from starlette.responses import Response

from gateway.costs.aside import aside
from gateway.costs.batches import in_batches
from gateway.costs.unions import with_first_fit
from gateway.costs.weights import LIGHT, weight
from gateway.mcp.exchange import CALL, Exchange
from gateway.mcp.handlers import PRIVATE
from gateway.mcp.responses import JSON
from gateway.policy.controls.resources import LISTINGS
from gateway.policy.values import JsonObject, encode, encode_in_steps
from gateway.runtime.state.replies import Reply

logger = logging.getLogger(__name__)

# The member of each method's result that can be a long list.
_LIST_OF = {CALL: "content", "resources/read": "contents", "prompts/get": "messages"}
_LIST_OF |= {method: listing.items for method, listing in LISTINGS.items()}
_COMPLETE = {"resultType": "complete"}


async def respond(server: Server[Any], exchange: Exchange, reply: Reply, result: Callable[[], JsonObject]) -> Response:
    """`result` gives the reply, `shaped`. If that is heavy, it is made and encoded aside."""

    def message() -> JsonObject:
        try:
            stamped = result()
        except ValueError:
            logger.error("The result of entry %s does not fit revision %s", reply.seq, exchange.revision)
            raise MCPError(INTERNAL_ERROR, "Handler returned an invalid result") from None
        if exchange.revision in MODERN_PROTOCOL_VERSIONS:
            stamped.setdefault("_meta", {})[SERVER_INFO_META_KEY] = _stamp_of(server)
        return {"jsonrpc": "2.0", "id": exchange.id, "result": stamped}

    body = encode(message()) if weight(reply.result) <= LIGHT else await aside(lambda: encode_in_steps(message()))
    return Response(body, media_type=JSON)


def shaped(method: str, revision: str, result: JsonObject) -> JsonObject:
    """Raises ValueError. The SDK would only copy structured content, and keep the GIL, so it is given an empty one."""
    surface, structured = _surface(method, revision), result.get("structuredContent")
    key = _LIST_OF.get(method, "")
    first, *rest = in_batches(result if structured is None else result | {"structuredContent": {}}, key)
    whole = serialize_server_result(method, revision, first | _COMPLETE, surface=surface)
    for batch in rest:
        fitted = serialize_server_result(method, revision, batch | PRIVATE | _COMPLETE, surface=surface)[key]
        # Copies would double the memory that a long result takes.
        whole[key] += batch[key] if fitted == batch[key] else fitted
    if "structuredContent" in whole:
        whole["structuredContent"] = structured
    return whole


@cache
def _surface(method: str, revision: str) -> dict[tuple[str, str], type[BaseModel]]:
    """In a modern revision, the SDK would take a result with an unfit part for one that asks for input."""
    models: Any = SERVER_RESULTS[method, revision]
    [model] = [each for each in get_args(models) or [models] if "input_requests" not in each.model_fields]
    return {(method, revision): with_first_fit(model) if method == CALL else model}


@lru_cache(maxsize=1)
def _stamp_of(server: Server[Any]) -> JsonObject:
    return server.server_info_stamp
