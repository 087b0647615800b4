"""The tools that a client keeps from its model. Its rules name the old server, so do not reach behind Govsite."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gateway.policy.values import Json, JsonObject
from gateway.setup.clients.files import object_at, objects_in
from gateway.setup.clients.known import Client
from gateway.setup.clients.settings import Settings, names_in

EXCLUDING = ("excludeTools", "disabledTools", "disabled_tools", "blockedTools", "deniedTools")
INCLUDING = ("includeTools", "enabledTools", "enabled_tools", "allowedTools", "tools")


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


def restrictions_on(name: str, entry: JsonObject, client: Client, settings: Settings) -> list[Restriction]:
    found = list(_in_entry(entry))
    for where, document in settings:
        found += _permissions(name, document, where)
        found += _excluded(name, document, where)
        found += _rules(name, document, where)
        found += _in_entry(object_at(document, "mcp_servers", name), where) if where else ()
        found += _profiles(name, object_at(document, "agent"), where) if client is Client.ZED else ()
        found += _patterns(name, document, where) if client is Client.OPENCODE else ()
    return [restriction for restriction in found if restriction.names]


def _in_entry(entry: JsonObject, where: str = "") -> Iterator[Restriction]:
    for key in EXCLUDING:
        yield Restriction(key + where, names_in(entry.get(key), key))
    for key in INCLUDING:
        if entry.get(key) is not None and not (key == "tools" and isinstance(entry[key], dict)):
            names = names_in(entry[key], key)
            if key != "tools" or "*" not in names:
                yield Restriction(key + where, but=tuple(glob.escape(name.partition("(")[0]) for name in names))
    tools = object_at(entry, "tools")
    off = [tool for tool, own in tools.items() if own is False or object_at(own).get("enabled") is False]
    yield Restriction(f"tools{where}", tuple(off))
    modes = {tool: mode for tool in tools if (mode := object_at(tools, tool).get("approval_mode"))}
    yield Restriction(f"approval_mode{where}", tuple(tool for tool in modes if modes[tool] == "prompt"), asks=True)
    if entry.get("default_tools_approval_mode") == "prompt":
        yield Restriction(f"default_tools_approval_mode{where}", but=tuple(modes), asks=True)


def _permissions(server: str, document: JsonObject, where: str) -> Iterator[Restriction]:
    """Claude Code's `mcp__SERVER` and `mcp__SERVER__TOOL`, and Cursor's `Mcp(SERVER:TOOL)`."""
    prefix = f"mcp__{_plain(server)}__"
    for key in ("deny", "ask"):
        origin = f"permissions.{key}{where}"
        written = names_in(object_at(document, "permissions").get(key), origin)
        rules = [re.sub(r"^Mcp\((.+?):(.+)\)$", r"mcp__\1__\2", rule).partition("(")[0] for rule in written]
        globs = [f"{prefix}*" if f"{rule}__" == prefix else rule for rule in rules]
        yield Restriction(origin, _reaching(prefix, globs), prefix=prefix, asks=key == "ask")


def _excluded(server: str, document: JsonObject, where: str) -> Iterator[Restriction]:
    """Gemini CLI's, which has had three ways to name a server's tool."""
    lists = {"excludeTools": document.get("excludeTools"), "tools.exclude": object_at(document, "tools").get("exclude")}
    for key, listed in lists.items():
        names = names_in(listed, key + where)
        yield Restriction(
            key + where, tuple(n.removeprefix(f"mcp_{server}_").removeprefix(f"{server}__") for n in names)
        )


def _rules(server: str, document: JsonObject, where: str) -> Iterator[Restriction]:
    """Gemini CLI's policy files. A rule counts whatever its priority and its conditions."""
    for rule in objects_in(document.get("rule")):
        if rule.get("decision") in ("deny", "ask_user") and rule.get("mcpName") in (server, "*", None):
            written = rule.get("toolName", "*")
            names = names_in([written] if isinstance(written, str) else written, f"toolName{where}")
            prefix = "" if "mcpName" in rule else f"mcp_{server}_"
            yield Restriction(f"a rule{where}", _reaching(prefix, names), (), prefix, asks=rule["decision"] != "deny")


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


def _reaching(prefix: str, globs: Sequence[str]) -> tuple[str, ...]:
    """Those that may match a name with this prefix."""
    stems = [re.split(r"[*?]", name)[0] for name in globs]
    return tuple(
        g for g, s in zip(globs, stems, strict=True) if s.startswith(prefix) or (s != g and prefix.startswith(s))
    )


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
