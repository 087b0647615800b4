"""The tools that a connection offers, read in full."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from mcp.shared.inbound import find_invalid_x_mcp_header, x_mcp_header_map
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND

from gateway.costs.aside import aside_if_heavy
from gateway.policy.decisions import Permit
from gateway.policy.schema.definitions import definition_of, pin_of
from gateway.policy.schema.pins import changed_places
from gateway.policy.values import Json, JsonObject, flaw
from gateway.upstreams.connection import Connection
from gateway.upstreams.diagnosis import about
from gateway.upstreams.faults import OutcomeUnknown, ServerRefused
from gateway.upstreams.secrets.redaction import redact, redact_definition
from gateway.upstreams.tools.proposals import is_for_app

MAX_PAGES = 1000
MAX_TOOLS = 10_000
MAX_DEFINITION_DEPTH = 64


@dataclass(frozen=True, slots=True)
class Offer:
    """One tool. `mirrored` maps the paths of arguments to the HTTP headers in which the server wants them repeated."""

    definition: JsonObject
    pin: str
    mirrored: dict[tuple[str, ...], str]
    for_app: bool = False
    _matches: dict[tuple[str, ...], bool] = field(default_factory=dict, init=False, repr=False, compare=False)

    def is_as_pinned(self, permit: Permit) -> bool:
        if self.pin == permit.pin:
            return True
        if (key := (permit.pin, *permit.unpinned)) not in self._matches:
            self._matches[key] = not changed_places(permit.definition, self.definition, permit.unpinned)
        return self._matches[key]


class Catalog(dict[str, Offer]):
    instructions = ""


class Listing(list[JsonObject]):
    """A server's definitions, and the instructions that it gave on connecting, if any. All are redacted."""

    instructions = ""
    # The names of the tools that are not meant for a model. A definition has no `_meta` to say so.
    for_apps: frozenset[str] = frozenset()


def definitions(catalog: Catalog) -> Listing:
    listing = Listing(offer.definition for offer in catalog.values())
    listing.instructions = catalog.instructions
    listing.for_apps = frozenset(offer.definition["name"] for offer in catalog.values() if offer.for_app)
    return listing


async def read_catalog(connection: Connection) -> Catalog:
    """Every page or a fault: a partial list would look like tools removed."""
    catalog = Catalog()
    catalog.instructions = redact(connection.session.instructions or "", connection.target.hidden)
    capabilities = connection.session.server_capabilities
    undeclared = capabilities is not None and capabilities.tools is None
    async for page in pages(connection, "tools/list", "tools", optional=undeclared):
        await aside_if_heavy(page, _add_offers, catalog, page["tools"], connection)
        if len(catalog) > MAX_TOOLS:
            raise OutcomeUnknown(about(connection.target, f"lists more than {MAX_TOOLS} tools"))
    return catalog


async def pages(connection: Connection, method: str, items: str, *, optional: bool) -> AsyncIterator[JsonObject]:
    """A server may lack an `optional` method, and then has no pages.

    An empty cursor ends an older revision's list, and continues a modern one's. Yet modern servers end with it too,
    which shows when following it is refused, or brings a page again.
    """
    params: JsonObject = {}
    first = last = None
    for _ in range(MAX_PAGES):
        doubtful = params.get("cursor") == ""
        try:
            page = await connection.request(method, params)
        except ServerRefused as refusal:
            lacking = optional and not params and refusal.code == METHOD_NOT_FOUND
            if lacking or (doubtful and refusal.code == INVALID_PARAMS):
                return
            raise
        if not isinstance(listed := page.get(items), list):
            raise OutcomeUnknown(about(connection.target, f"sent an unusable result for {method}, with no list"))
        cursor = page.get("nextCursor")
        if doubtful and (listed, cursor) in (first, last):
            return
        yield page
        if cursor is None or (cursor == "" and not connection.modern):
            return
        last = listed, cursor
        first, params = first or last, {"cursor": cursor}
    raise OutcomeUnknown(about(connection.target, f"answers {method} with more than {MAX_PAGES} pages"))


def _add_offers(catalog: Catalog, listed: list[Json], connection: Connection) -> None:
    for served in listed:
        # An entry without a name can be neither registered nor called.
        if isinstance(served, dict) and isinstance(name := served.get("name"), str) and name not in catalog:
            catalog[name] = _offer(served, connection)


def _offer(served: JsonObject, connection: Connection) -> Offer:
    definition = definition_of(served)
    mirrors = connection.modern and bool(connection.target.url)
    if flaw(definition, depth=MAX_DEFINITION_DEPTH) or (
        mirrors and find_invalid_x_mcp_header(definition.get("inputSchema"))
    ):
        # It cannot be pinned or called. With no schema it is withheld, and the admin still sees it.
        definition = {"name": served["name"]}
    mirrored = x_mcp_header_map(definition.get("inputSchema")) if mirrors else {}
    definition = redact_definition(definition, connection.target.hidden)
    return Offer(definition, pin_of(definition), mirrored, is_for_app(served))
