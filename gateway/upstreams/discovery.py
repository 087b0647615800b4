"""Asks a server for its tools, on a connection of its own."""

from gateway.policy.values import JsonObject
from gateway.upstreams.connection import connect
from gateway.upstreams.target import Target
from gateway.upstreams.tools.catalog import definitions, read_catalog


async def discover(target: Target) -> list[JsonObject]:
    """Every definition, redacted. Malformed ones are included, for `definition_fault` to withhold one by one."""
    async with connect(target, patience=target.timeout) as connection:
        return definitions(await read_catalog(connection))
