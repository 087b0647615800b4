"""What a client keeps from its model. Behind Govsite a server has another name, so the client no longer would."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from gateway.policy.values import Json, JsonObject
from gateway.refusals import Refused
from gateway.setup.clients import Client, Source
from gateway.setup.config_files import object_at, objects_in, read_document

_EXCLUDING = ("excludeTools", "disabledTools", "disabled_tools", "blockedTools", "deniedTools")
_INCLUDING = ("includeTools", "enabledTools", "enabled_tools", "allowedTools", "tools")
_UNDERSTOOD = {*_EXCLUDING, *_INCLUDING, "disabled", "sandbox", "sandboxEnabled", "alwaysAllow"}
_RESTRICTING = re.compile(r"allow|den[yi]|block|disabl|exclu|inclu|restrict|permi|sandbox|filter|read.?only", re.I)

# Each with the name of its file.
Settings = list[tuple[str, JsonObject]]


@dataclass(frozen=True)
class Restriction:
    """Some tools of one server."""

    # The setting that says so.
    origin: str
    # Globs, which are matched with `prefix` before a tool's name.
    names: tuple[str, ...] = ("*",)
    but: tuple[str, ...] = ()
    prefix: str = ""
    # The client asks before each call, where otherwise it hides the tools.
    asks: bool = False

    def covers(self, tool: str) -> bool:
        spellings = (self.prefix + tool, self.prefix + _plain(tool))
        named, spared = (any(fnmatchcase(s, g) for s in spellings for g in globs) for globs in (self.names, self.but))
        return named and not spared

    def __str__(self) -> str:
        but = f" but {', '.join(self.but)}" if self.but else ""
        names = "every tool" if self.names == ("*",) else ", ".join(self.names)
        return f"{self.origin} {'asks before' if self.asks else 'switches off'} {names}{but}"


def settings_of(source: Source) -> Settings:
    """The config itself, and the client's other files that can restrict its servers."""
    home, folder = Path.home(), source.folder
    match source.client:
        case Client.CLAUDE_CODE:
            own = folder / ".claude"
            paths = [home / ".claude.json", home / ".claude/settings.json", own / "settings.json"]
            paths.append(own / "settings.local.json")
        case Client.GEMINI:
            paths = [home / ".gemini/settings.json", folder / ".gemini/settings.json"]
            paths.append(home / ".gemini/mcp-server-enablement.json")
        case Client.OPENCODE:
            paths = [at / f"opencode.{end}" for at in (home / ".config/opencode", folder) for end in ("json", "jsonc")]
        case Client.ZED:
            paths = [home / ".config/zed/settings.json"]
        case _:
            paths = []
    others = [path for path in dict.fromkeys(paths) if path != source.path and os.path.isfile(path)]  # noqa: PTH113
    files = [("", source.document), *((f" in {path}", read_document(path)) for path in others if path.stat().st_size)]
    return [*files, *((where, object_at(document, "projects", str(folder))) for where, document in files)]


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
            if name in _names(flat.get(key), key + where):
                yield f"{key}{where} names it"
        for key in ("allowMCPServers", "mcp.allowed"):
            if flat.get(key) and name not in _names(flat[key], key + where):
                yield f"{key}{where} does not name it"
        if any(_selects(rule, name, entry) for rule in objects_in(flat.get("deniedMcpServers"))):
            yield f"deniedMcpServers{where} names it"
        allowed = flat.get("allowedMcpServers")
        if allowed is not None and not any(_selects(rule, name, entry) for rule in objects_in(allowed)):
            yield f"allowedMcpServers{where} does not name it"
        switches = (object_at(document, name.lower().strip()), object_at(document, "mcp", name))
        if any(switch.get("enabled") is False for switch in switches):
            yield f"it is disabled{where}"


def restrictions_on(name: str, entry: JsonObject, client: Client, settings: Settings) -> list[Restriction]:
    found = list(_in_entry(entry))
    for where, document in settings:
        found += _permissions(name, document, where)
        found += _excluded(name, document, where)
        found += _profiles(name, object_at(document, "agent"), where) if client is Client.ZED else ()
        found += _patterns(name, document, where) if client is Client.OPENCODE else ()
    return [restriction for restriction in found if restriction.names]


def _in_entry(entry: JsonObject) -> Iterator[Restriction]:
    for key in _EXCLUDING:
        yield Restriction(key, _names(entry.get(key), key))
    for key in _INCLUDING:
        if entry.get(key) is not None and not (key == "tools" and isinstance(entry[key], dict)):
            names = _names(entry[key], key)
            if key != "tools" or "*" not in names:
                yield Restriction(key, but=tuple(glob.escape(name.partition("(")[0]) for name in names))
    tools = object_at(entry, "tools")
    off = [tool for tool, own in tools.items() if own is False or object_at(own).get("enabled") is False]
    yield Restriction("tools", tuple(off))
    modes = {tool: mode for tool in tools if (mode := object_at(tools, tool).get("approval_mode"))}
    yield Restriction("approval_mode", tuple(tool for tool in modes if modes[tool] == "prompt"), asks=True)
    if entry.get("default_tools_approval_mode") == "prompt":
        yield Restriction("default_tools_approval_mode", but=tuple(modes), asks=True)


def _permissions(server: str, document: JsonObject, where: str) -> Iterator[Restriction]:
    """Claude Code's `mcp__SERVER` and `mcp__SERVER__TOOL`."""
    prefix = f"mcp__{_plain(server)}__"
    for key in ("deny", "ask"):
        origin = f"permissions.{key}{where}"
        rules = [rule.partition("(")[0] for rule in _names(object_at(document, "permissions").get(key), origin)]
        globs = [f"{prefix}*" if f"{rule}__" == prefix else rule for rule in rules]
        yield Restriction(origin, _reaching(prefix, globs), prefix=prefix, asks=key == "ask")


def _excluded(server: str, document: JsonObject, where: str) -> Iterator[Restriction]:
    """Gemini CLI's, which has had three ways to name a server's tool."""
    lists = {"excludeTools": document.get("excludeTools"), "tools.exclude": object_at(document, "tools").get("exclude")}
    for key, listed in lists.items():
        names = _names(listed, key + where)
        yield Restriction(
            key + where, tuple(n.removeprefix(f"mcp_{server}_").removeprefix(f"{server}__") for n in names)
        )


def _profiles(server: str, agent: JsonObject, where: str) -> Iterator[Restriction]:
    """Zed's. The one agent that init makes serves every profile, so it gets what each of them hides."""
    for profile in object_at(agent, "profiles"):
        tools = object_at(agent, "profiles", profile, "context_servers", server, "tools")
        yield Restriction(f"the profile {profile}{where}", tuple(tool for tool, on in tools.items() if on is False))
        all_on = object_at(agent, "profiles", profile).get("enable_all_context_servers", profile == "write")
        if not all_on and (tools or agent.get("default_profile") == profile):
            yield Restriction(f"the profile {profile}{where}", but=tuple(map(glob.escape, tools)))
    prefix, rules = f"mcp:{server}:", object_at(agent, "tool_permissions", "tools")
    for action in ("deny", "confirm"):
        globs = [
            n
            for n in rules
            if object_at(rules, n).get("default") == action or object_at(rules, n).get(f"always_{action}")
        ]
        yield Restriction(f"tool_permissions{where}", _reaching(prefix, globs), prefix=prefix, asks=action != "deny")


def _patterns(server: str, document: JsonObject, where: str) -> Iterator[Restriction]:
    """OpenCode's `tools` and `permission`, in which the last pattern that matches decides."""
    prefix, agent = f"{_plain(server)}_", object_at(document, "agent", str(document.get("default_agent", "build")))
    rules: list[tuple[str, str, Json]] = []
    for holder in (document, agent):
        rules += [("tools", name, "allow" if on else "deny") for name, on in object_at(holder, "tools").items()]
        permission = holder.get("permission")
        for name, action in ({"*": permission} if isinstance(permission, str) else object_at(permission)).items():
            rules.append(("permission", name, action.get("*") if isinstance(action, dict) else action))
    for index, (key, name, action) in enumerate(rules):
        if action in ("deny", "ask"):
            later = _reaching(prefix, [name for _, name, action in rules[index + 1 :] if action])
            yield Restriction(key + where, _reaching(prefix, [name]), later, prefix, asks=action == "ask")


def _selects(rule: JsonObject, name: str, entry: JsonObject) -> bool:
    arguments = entry["args"] if isinstance(entry.get("args"), list) else []
    return (
        rule.get("serverName") == name
        or rule.get("serverCommand") == [entry.get("command"), *arguments]
        or ("url" in entry and fnmatchcase(str(entry["url"]), str(rule.get("serverUrl"))))
    )


def _reaching(prefix: str, globs: list[str]) -> tuple[str, ...]:
    """Those that may match a name with this prefix."""
    stems = [re.split(r"[*?]", name)[0] for name in globs]
    return tuple(
        g for g, s in zip(globs, stems, strict=True) if s.startswith(prefix) or (s != g and prefix.startswith(s))
    )


def _names(value: Json, place: str) -> tuple[str, ...]:
    if value is not None and not (isinstance(value, list) and all(isinstance(name, str) for name in value)):
        raise Refused(f'{place} must be a list of names, such as ["a", "b"].')
    return tuple(value or ())


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
