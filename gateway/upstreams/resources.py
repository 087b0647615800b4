"""Requests for resources, prompts and completions on a live connection. A result keeps only the protocol's keys."""

from contextlib import suppress

import mcp_types as types
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate
from pydantic import BaseModel

from gateway.costs.aside import aside_if_heavy
from gateway.costs.batches import in_batches
from gateway.policy.controls.resources import COMPLETE, FIND, LISTINGS
from gateway.policy.decisions import Permit
from gateway.policy.values import JsonObject, encode_in_steps, flaw
from gateway.upstreams.calls import ANY_DEPTH, redacting
from gateway.upstreams.connection import Connection
from gateway.upstreams.diagnosis import about
from gateway.upstreams.faults import OutcomeUnknown, ServerRefused
from gateway.upstreams.progress import Progress
from gateway.upstreams.tools.catalog import Catalog, pages

# Up to 2025-11-25. Later revisions use INVALID_PARAMS.
RESOURCE_NOT_FOUND = -32002
# Marks a failed result whose server knows no such URI, name or argument.
MISADDRESSED = "misaddressed"

_FORMS: dict[str, tuple[type[BaseModel], tuple[str, ...]]] = {
    "resources/list": (types.ListResourcesResult, ("resources", "nextCursor")),
    "resources/templates/list": (types.ListResourceTemplatesResult, ("resourceTemplates", "nextCursor")),
    "prompts/list": (types.ListPromptsResult, ("prompts", "nextCursor")),
    "resources/read": (types.ReadResourceResult, ("contents",)),
    "prompts/get": (types.GetPromptResult, ("description", "messages")),
    COMPLETE: (types.CompleteResult, ("completion",)),
}


async def fetch(connection: Connection, catalog: Catalog, permit: Permit, progress: Progress | None) -> JsonObject:
    method, params = permit.method, permit.arguments
    if method in LISTINGS:
        return {LISTINGS[method].items: await _listed(connection, method)}
    if method == FIND["resources"]:
        return await _find_resource(connection, params["uri"])
    if method == FIND["prompts"]:
        return {"listed": params["name"] in await _identities(connection, "prompts/list")}
    try:
        result = await connection.request(method, params, progress=progress and redacting(progress, connection.target))
        return await aside_if_heavy(result, _tidied, connection, method, result)
    except ServerRefused as refusal:
        if method == COMPLETE and refusal.code == types.METHOD_NOT_FOUND:
            return {"completion": {"values": []}}
        if refusal.code not in (RESOURCE_NOT_FOUND, types.INVALID_PARAMS):
            raise
        # Only a prompt's or a completion's error can say more than "not found": which argument is wrong.
        said = [] if method == "resources/read" else [{"type": "text", "text": str(refusal)}]
        return {"content": said, "isError": True, MISADDRESSED: True}


def _tidied(connection: Connection, method: str, result: JsonObject) -> JsonObject:
    if result.get("resultType") == "input_required":
        raise ServerRefused(about(connection.target, "asked for more input, which the gateway does not relay"))
    form, keys = _FORMS[method]
    kept = {key: result[key] for key in keys if result.get(key) is not None}
    with suppress(ValueError):
        for batch in in_batches(kept, *keys):
            form.model_validate(batch, by_name=False)
        if not flaw(kept, depth=ANY_DEPTH):
            return kept
    raise OutcomeUnknown(about(connection.target, f"sent an unusable result for {method}"))


async def _listed(connection: Connection, method: str) -> list[JsonObject]:
    """Every page or a fault: with a partial list, another server could take over a URI."""
    items: list[JsonObject] = []
    room = connection.target.max_result_bytes
    async for served in pages(connection, method, LISTINGS[method].items, optional=True):
        page = await aside_if_heavy(served, _tidied, connection, method, served)
        if (room := room - await aside_if_heavy(page, _size, page)) < 0:
            raise OutcomeUnknown(about(connection.target, connection.transport.too_large))
        items += page[LISTINGS[method].items]
    return items


def _size(page: JsonObject) -> int:
    return len(encode_in_steps(page))


async def _identities(connection: Connection, method: str) -> list[str]:
    return [item[LISTINGS[method].identity] for item in await _listed(connection, method)]


async def _find_resource(connection: Connection, uri: str) -> JsonObject:
    if uri in await _identities(connection, "resources/list"):
        return {"listed": True}
    templates = await _identities(connection, "resources/templates/list")
    return {"listed": uri in templates, "matched": any(_matches(template, uri) for template in templates)}


def _matches(template: str, uri: str) -> bool:
    try:
        return UriTemplate.parse(template).match(uri) is not None
    except InvalidUriTemplate:
        return False
