"""The two peers, each in an environment of its own, and set up to reach only the echo server."""

import os
import secrets
import shutil
import ssl
import sys
from pathlib import Path
from typing import Any

import httpx2
from platformdirs import user_cache_path

from evals.benchmarks.speed import fastmcp_proxy
from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken, Door
from evals.benchmarks.speed.processes import bare_environment, free_port, output_of

FASTMCP, CONTEXTFORGE = "4.2.11", "1.1.0"
# Both get the SDK and the fast event loop and HTTP parser that Govsite has.
_SHARED = ("mcp==2.4.1", "uvicorn[standard]==0.58.0")
_TUNED_OFF = (
    "TOKEN_USAGE_LOGGING_ENABLED",
    "DB_METRICS_RECORDING_ENABLED",
    "METRICS_AGGREGATION_ENABLED",
    "PERFORMANCE_TRACKING_ENABLED",
    "COMPRESSION_ENABLED",
    "RATE_LIMITING_ENABLED",
)
_REACHING_OUT = (
    "RATE_LIMITING_REDIS_ENABLED",
    "MCPGATEWAY_CATALOG_ENABLED",
    "MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK",
    "MCPGATEWAY_A2A_ENABLED",
    "LLMCHAT_ENABLED",
    "DCR_ENABLED",
    "OAUTH_DISCOVERY_ENABLED",
    "OTEL_ENABLE_OBSERVABILITY",
    "PLUGINS_ENABLED",
)
_SECRETS = (
    "JWT_SECRET_KEY",
    "AUTH_ENCRYPTION_SECRET",
    "BASIC_AUTH_PASSWORD",
    "PLATFORM_ADMIN_PASSWORD",
    "DEFAULT_USER_PASSWORD",
)
_ADMIN = "admin@example.com"


async def fastmcp(bench: Bench, replies: str = "") -> Door:
    """`replies` ends the echo server's path."""
    python = await _environment(f"fastmcp=={FASTMCP}", sys.executable)
    folder, port = bench.folder(), free_port()
    # Without -P, this package's modules would hide others of the same name.
    command = [python, "-P", fastmcp_proxy.__file__, f"{bench.echo}/mcp/1{replies}", str(port)]
    env = bare_environment(folder, FASTMCP_CHECK_FOR_UPDATES="off")
    await bench.start(command, folder=folder, env=env, probe=f"http://127.0.0.1:{port}/")
    return Door(url=f"http://127.0.0.1:{port}/mcp")


async def contextforge(bench: Bench) -> Door:
    python = await _environment(f"mcp-contextforge-gateway=={CONTEXTFORGE}", _python_for_contextforge())
    folder, port = bench.folder(), free_port()
    address, env = f"http://127.0.0.1:{port}", _contextforge_settings(folder, port)
    minting = [python, "-m", "mcpgateway.utils.create_jwt_token", "--username", _ADMIN, "--admin", "--exp", "600"]
    token = (await output_of(minting, cwd=folder, env=env)).split()[-1]
    command = [python, "-m", "uvicorn", "mcpgateway.main:app", "--port", str(port), "--no-access-log"]
    await bench.start(command, folder=folder, env=env, probe=f"{address}/health")

    async def ask(method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {token}"}
        async with bench.http.request(method, address + path, json=body, headers=headers) as response:
            if not response.ok:
                raise Broken(f"ContextForge answered {path} with HTTP {response.status}: {await response.text()}")
            return await response.json()

    await ask("POST", "/gateways", {"name": "up", "url": f"{bench.echo}/mcp/1", "transport": "STREAMABLEHTTP"})
    [tool] = await ask("GET", "/tools")
    server = await ask("POST", "/servers", {"server": {"name": "speed", "associated_tools": [tool["id"]]}})
    return Door(url=f"{address}/servers/{server['id']}/mcp", key=token, tool=tool["name"])


def _contextforge_settings(folder: Path, port: int) -> dict[str, str]:
    # It loads the trusted certificates again and again, so it is given only one.
    certificate = httpx2.create_ssl_context().get_ca_certs(binary_form=True)[0]
    (folder / "one.pem").write_text(ssl.DER_cert_to_PEM_cert(certificate))
    return bare_environment(
        folder,
        **dict.fromkeys((*_TUNED_OFF, *_REACHING_OUT), "false"),
        **{name: f"Aa1!{secrets.token_urlsafe(32)}" for name in _SECRETS},
        HOST="127.0.0.1",
        # It calls itself, at the address that these give.
        PORT=str(port),
        APP_DOMAIN=f"http://127.0.0.1:{port}",
        DATABASE_URL=f"sqlite:///{folder}/contextforge.db",
        PLATFORM_ADMIN_EMAIL=_ADMIN,
        SSRF_ALLOW_LOCALHOST="true",
        SSL_CERT_FILE=str(folder / "one.pem"),
        USE_STATEFUL_SESSIONS="true",
        MCP_INBOUND_PROTOCOL_MODE="auto",
    )


def _python_for_contextforge() -> str:
    """It needs 3.12 or 3.13. uv finds or fetches one, but does not look among pyenv's."""
    if sys.version_info[:2] in ((3, 12), (3, 13)):
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    return str(min(pyenv.glob("versions/3.1[23].*/bin/python"), default=">=3.12,<3.14"))


async def _environment(requirement: str, interpreter: str) -> str:
    folder = user_cache_path("govsite-benchmarks") / requirement.replace("==", "-")
    python, receipt = folder / "bin/python", folder / "installed"
    wanted = " ".join((interpreter, requirement, *_SHARED))
    if not (python.exists() and receipt.exists() and receipt.read_text() == wanted):
        # `uv run` names itself in UV, for when it is not on PATH.
        if not (uv := os.environ.get("UV") or shutil.which("uv")):
            raise Broken("The peers are installed with uv, which is not on PATH.")
        print(f"Installing {requirement} in {folder}", file=sys.stderr)
        await output_of([uv, "venv", "--no-project", "--clear", "--python", interpreter, folder])
        await output_of([uv, "pip", "install", "--compile-bytecode", "--python", python, requirement, *_SHARED])
        receipt.write_text(wanted)
    return str(python)
