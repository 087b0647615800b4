"""The demo's own calls go over HTTP with a key and the MCP SDK's client, as any agent's do."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

TIMEOUT_SECONDS = 60


@asynccontextmanager
async def connected(url: str, key: str) -> AsyncIterator[Client]:
    # A proxy named in the environment must not be handed the key.
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=TIMEOUT_SECONDS, trust_env=False)
    async with http, Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client:
        yield client
