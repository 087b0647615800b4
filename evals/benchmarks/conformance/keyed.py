"""The gateway behind a wrapper that adds a key, which the suite cannot send. For the benchmark only."""

import os
import socket

import uvicorn
from starlette.types import Receive, Scope, Send
from uvicorn.importer import import_from_string

# Loaded as `govsite serve` loads it.
application = import_from_string("govsite.asgi:application")


async def keyed(scope: Scope, receive: Receive, send: Send) -> None:
    """Host and Origin stay as they came, since the suite tests them."""
    if scope["type"] == "http":
        key = (b"authorization", f"Bearer {os.environ['CONFORMANCE_KEY']}".encode())
        scope = {**scope, "headers": [*scope["headers"], key]}
    await application(scope, receive, send)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        uvicorn.Server(uvicorn.Config(keyed, lifespan="on", ws="none", log_config=None)).run([listener])
