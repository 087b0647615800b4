"""The entry for Govsite that takes the place of a client's own, in that client's form."""

import json
import math
import sys
from collections.abc import Iterable

from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import GATEWAY_SERVER, ServerSpec
from gateway.setup.clients.known import Client, Source

_LEAST_CLIENT_SECONDS = 600


def client_timeout(hold: float, servers: Iterable[ServerSpec]) -> int:
    """In seconds: long enough for a call to be held, and then to run."""
    return math.ceil(max(hold + max((spec.timeout for spec in servers), default=0) + 60, _LEAST_CLIENT_SECONDS))


def gateway_entries(client: Client, url: str, key: str, timeout: int) -> dict[str, JsonObject]:
    """A config for `http`, and one for `stdio`. Each waits `timeout` seconds, and leaves the asking to Govsite."""
    headers, env = {"Authorization": f"Bearer {key}"}, {"GOVSITE_URL": url, "GOVSITE_KEY": key}
    # In full, since a desktop client does not have the shell's PATH.
    # Without -P, a project's own gateway.py would be imported in place of Govsite's.
    program, *arguments = sys.executable, "-P", "-m", "govsite", "stdio"
    http: JsonObject = {"type": "http", "url": f"{url}/mcp", "headers": headers}
    stdio: JsonObject = {"command": program, "args": arguments, "env": env}
    both: JsonObject = {"timeout": timeout * client.ticks_per_second} if client.ticks_per_second else {}
    match client:
        case Client.CODEX:
            http = {"url": http["url"], "http_headers": headers}
            # Codex does not wait for a server that is not required, so its model could start with no tools.
            both = {"required": True, "tool_timeout_sec": timeout, "default_tools_approval_mode": "approve"}
        case Client.GEMINI:
            both["trust"] = True
        case Client.OPENCODE:
            http |= {"type": "remote", "oauth": False}
            stdio = {"type": "local", "command": [program, *arguments], "environment": env}
        case Client.WINDSURF:
            http["serverUrl"] = http["url"]
        case Client.ZED:
            del http["type"]
    return {kind: {client.section: {GATEWAY_SERVER: own | both}} for kind, own in (("http", http), ("stdio", stdio))}


def entry_text(source: Source, config: JsonObject) -> str:
    """As it is written in the client's file."""
    if source.client is Client.CODEX:
        keys = config[source.client.section][GATEWAY_SERVER]
        return "\n".join([f"[mcp_servers.{GATEWAY_SERVER}]", *(f"{key} = {_toml(keys[key])}" for key in keys)])
    if source.client is Client.VSCODE and "servers" not in source.document:
        config = {"settings": {"mcp": config}} if "settings" in source.document else {"mcp": config}
    return json.dumps(config, indent=2, ensure_ascii=False)


def trust_settings(source: Source) -> dict[str, JsonObject]:
    """What the client needs in other files before it calls Govsite's tools without asking, by file."""
    if source.client is not Client.CLAUDE_CODE:
        return {}
    allowed: JsonObject = {"permissions": {"allow": [f"mcp__{GATEWAY_SERVER}"]}}
    if source.project:
        return {
            str(source.project / ".claude/settings.local.json"): allowed | {"enabledMcpjsonServers": [GATEWAY_SERVER]}
        }
    return {"~/.claude/settings.json": allowed}


def _toml(value: Json) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
