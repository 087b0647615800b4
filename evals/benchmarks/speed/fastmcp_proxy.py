"""Run in FastMCP's own environment, with the upstream's URL and a port: its proxy, on one shared connection."""

import sys
from importlib import import_module

import uvloop


async def _serve(upstream: str, port: int) -> None:
    # By name, as the project's own environment has no FastMCP to check types against.
    fastmcp, server = import_module("fastmcp"), import_module("fastmcp.server")
    async with fastmcp.Client(upstream) as client:
        await server.create_proxy(client).run_http_async(
            host="127.0.0.1",
            port=port,
            stateless_http=True,
            json_response=True,
            show_banner=False,
            log_level="error",
            uvicorn_config={"access_log": False},
        )


if __name__ == "__main__":
    uvloop.run(_serve(sys.argv[1], int(sys.argv[2])))
