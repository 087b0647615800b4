"""Asks a server for its tools, on a connection of its own."""

from gateway.upstreams.handshake import connect
from gateway.upstreams.target import Target
from gateway.upstreams.tools.catalog import Listing, definitions, read_catalog


async def discover(target: Target) -> Listing:
    """Every definition, redacted. Malformed ones are included, for `definition_fault` to withhold one by one."""
    async with connect(target, patience=target.time_to_start) as connection:
        return definitions(await read_catalog(connection))
