"""The servers that a client does not run, or runs only within limits that Govsite cannot keep."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from gateway.policy.values import JsonObject
from gateway.setup.clients.files import object_at, objects_in
from gateway.setup.clients.restrictions import EXCLUDING, INCLUDING
from gateway.setup.clients.settings import GEMINI_SWITCHES, Settings, names_in

_UNDERSTOOD = {*EXCLUDING, *INCLUDING, "disabled", "sandbox", "sandboxEnabled", "alwaysAllow"}
_RESTRICTING = re.compile(r"allow|den[yi]|block|disabl|exclu|inclu|restrict|permi|sandbox|filter|read.?only", re.I)


def reasons_to_leave_out(name: str, entry: JsonObject, settings: Settings) -> Iterator[str]:
    if entry.get("sandboxEnabled") or (entry.get("sandbox") and "sandboxEnabled" not in entry):
        yield "the client runs it in a sandbox (sandboxEnabled), and Govsite has none; put one in its command"
    for key in ("experimental_environment", "environment_id"):
        if entry.get(key, "local") != "local":
            yield f"its {key} runs it on another machine"
    for key, value in entry.items():
        if value and key not in _UNDERSTOOD and _RESTRICTING.search(key):
            yield f"Govsite cannot keep what its {key} may restrict; remove that to import it"
    for where, document in settings:
        flat = document | {f"mcp.{key}": value for key, value in object_at(document, "mcp").items()}
        for key in ("disabledMcpServers", "disabledMcpjsonServers", "excludeMCPServers", "mcp.excluded"):
            if name in names_in(flat.get(key), key + where):
                yield f"{key}{where} names it"
        for key in ("allowMCPServers", "mcp.allowed"):
            if flat.get(key) and name not in names_in(flat[key], key + where):
                yield f"{key}{where} does not name it"
        if any(_selects(rule, name, entry) for rule in objects_in(flat.get("deniedMcpServers"))):
            yield f"deniedMcpServers{where} names it"
        allowed = flat.get("allowedMcpServers")
        if allowed is not None and not any(_selects(rule, name, entry) for rule in objects_in(allowed)):
            yield f"allowedMcpServers{where} does not name it"
        switches = [object_at(document, section, name) for section in ("mcp", "mcp_servers")]
        switches += [object_at(document, name.lower().strip())] if where.endswith(GEMINI_SWITCHES) else []
        if any(switch.get("enabled") is False for switch in switches):
            yield f"it is disabled{where}"


def _selects(rule: JsonObject, name: str, entry: JsonObject) -> bool:
    arguments = entry["args"] if isinstance(entry.get("args"), list) else []
    return (
        rule.get("serverName") == name
        or rule.get("serverCommand") == [entry.get("command"), *arguments]
        or ("url" in entry and fnmatchcase(str(entry["url"]), str(rule.get("serverUrl"))))
    )
