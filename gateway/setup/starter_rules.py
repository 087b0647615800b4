"""What `hooks add` writes for one agent's client: a server, its tools, and rules to start from."""

import json
import re
from collections.abc import Mapping, Sequence

from django.conf import settings
from django.core.management import get_commands

from gateway.policy.controls.credentials import Mode
from gateway.policy.hooks.own_tools import OWN_TOOLS, Does, OwnTool, understood_arguments
from gateway.policy.hooks.paths import UNCLEAR
from gateway.policy.schema.kinds import words_in
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import Registry, RuleSpec
from gateway.setup.first_policy import ALLOWANCE_HOURS
from gateway.upstreams.tools.proposals import UNTRUSTED, propose_scope

_ALLOWANCES = f"{ALLOWANCE_HOURS}h"
_END = r"($|[^\w.-])"
# Of every client, since one reads another's hooks, and an agent can start another. Skills and agents can carry hooks.
_SETTINGS = (
    r"(^|[\s/=>:])\.(claude|codex|gemini|cursor)(/[./]*(settings|config|managed|hooks|mcp|cli|agents|skills|commands"
    r"|plugins|extensions|policies|rules|trusted|env)|[./]*($|[^\w./(-]))"
    rf"|(\.claude\.json|\.mcp\.json|opencode\.jsonc?|(\.|\.config/+)opencode){_END}"
    rf"|(/etc|Application\sSupport)/+(claude-?code|codex|gemini-?cli|opencode|cursor){_END}"
    r"|\$\{?(CLAUDE_CONFIG_DIR|CODEX_HOME|GEMINI_CLI_HOME|OPENCODE_CONFIG)"
    r"|\b(claude|codex|gemini|opencode|cursor-agent)\s+(config|mcp|plugins?|extensions|hooks|features)"
    r"\s+(add|set|remove|install|uninstall|link|enable|disable)\b"
)
_GOVSITE = r"(\.config|\.local/+share|Application\sSupport)/+govsite|site-packages/+(govsite|gateway)"
# Git also takes a folder of any name for a repository, if that has a HEAD. A glob such as .g* can stand for .git.
_GIT = rf"(^|[^\w])\.(git{_END}|[git]*[*?\[])|/HEAD($|\s)"
_NAMED = 'values(args, has(args.paths) ? ["paths"] : ["cwd", "command"]).join(" ")'
# A shell joins up what quotes and backslashes keep apart.
_UNQUOTED = r'.replace("\x22", "").replace("\x27", "").replace("\\", "")'


def folders_list(server: str) -> str:
    return f"{server}_folders"


def scope_of(server: str, mode: Mode) -> str:
    return propose_scope(server, mode, settings.GOVSITE_FORBIDDEN_SCOPES)


def starter_policy(client: str, server: str, prefix: str, folder: str, data: Sequence[str]) -> Registry:
    """`prefix` begins each tool's name. `data` are the names of Govsite's data folder."""
    own = {f"{prefix}_{_plain(name)}": (name, tool) for name, tool in OWN_TOOLS[client].items()}
    defaults = {"scopes": [scope_of(server, Mode.WRITE)], "allowances": _ALLOWANCES}
    rules = _rules(server, {name: tool.does for name, (_, tool) in own.items()}, data)
    written = {
        "servers": {server: {"client": client, "defaults": defaults}},
        "tools": {name: _tool(client, server, remote_name, tool) for name, (remote_name, tool) in own.items()},
        "lists": {folders_list(server): [folder]},
        "rules": {f"{server}_{name}": rule for name, rule in rules.items()},
    }
    return Registry.model_validate(written)


def after_untrusted(agent: str) -> RuleSpec:
    """Elsewhere a write asks anyway, and an ask rule would only keep people from giving a new allowance."""
    when = f'"{UNTRUSTED}" in run.labels && tool.mode == "write" && tool.has_allow_rule && agent.autonomy == "act"'
    return RuleSpec(agents=(agent,), when=when, then="ask", message="This run has read text from the web.")


def _tool(client: str, server: str, remote_name: str, tool: OwnTool) -> JsonObject:
    mode = Mode.READ if tool.does in (Does.NOTES, Does.SEARCHES) else Mode.WRITE
    return {
        "server": server,
        "remote_name": remote_name,
        "mode": mode,
        "scopes": [scope_of(server, mode)],
        "read_when": _read_when(client, f"lists.{folders_list(server)}", tool),
        "labels": [UNTRUSTED] if tool.does in (Does.FETCHES, Does.SEARCHES) else [],
        "allowances": _ALLOWANCES,
    }


def _read_when(client: str, folders: str, tool: OwnTool) -> str | None:
    if tool.does is Does.RUNS:
        inside = f"shell_reads(args.command, {folders}) && {folders}.exists(f, under(args.cwd, f))"
    elif tool.does is Does.READS:
        inside = f"args.paths.all(p, {folders}.exists(f, under(p, f)))"
    else:
        return None
    return f"{inside} && args.all(k, k in {json.dumps(understood_arguments(client, tool))})"


def _rules(server: str, tools: Mapping[str, Does], data: Sequence[str]) -> dict[str, RuleSpec]:
    """These match text and call no parser, which would fail, and so deny, on any command that it cannot fully read."""
    shells = tuple(name for name, does in tools.items() if does is Does.RUNS)
    editors = tuple(name for name, does in tools.items() if does in (Does.EDITS, Does.DELETES))
    ours = "|".join([_GOVSITE, *map(_folder, data)])
    return {
        "no_govsite_data": RuleSpec(
            servers=(server,),
            when=_names(f"({ours}){_END}"),
            then="deny",
            message="Govsite's own files and keys are not yours to use. Do not try to get round this.",
        ),
        "no_govsite_commands": RuleSpec(
            tools=shells,
            when=f'tool.mode == "write" && args.command{_UNQUOTED}.matches(r"{_commands()}")',
            then="deny",
            message="This seems to use Govsite's commands or its GOVSITE_ variables, which only a person may do.",
        ),
        "no_settings_changes": RuleSpec(
            tools=(*shells, *editors),
            when=f'tool.mode == "write" && {_names(_SETTINGS)}',
            then="deny",
            message="This may change a coding client's settings, hooks or MCP servers. Ask a person to do it.",
        ),
        "no_unclear_paths": RuleSpec(
            tools=editors,
            when=f'args.paths.exists(p, p.startsWith("{UNCLEAR}"))',
            then="deny",
            message="It is not clear which files this changes. Give each path in full, with no ~, .. or %20.",
        ),
        "git_settings_ask": RuleSpec(
            tools=(*shells, *editors),
            when=f'tool.mode == "write" && {_names(_GIT)}',
            then="ask",
            message="This may change git's own files. Those can name programs, which even `git status` then runs.",
        ),
    }


def _names(pattern: str) -> str:
    """Some file systems ignore case."""
    return f'{_NAMED}{_UNQUOTED}.matches(r"(?i){pattern}")'


def _commands() -> str:
    """The word alone is no command: a project may have a folder of that name, or `api/hooks`."""
    names = "|".join(sorted({*get_commands(), "hook", "stdio"}))
    return rf"(^|[^\w.-]|-m)govsite((@\S*)?\s+({names})|\.settings)\b|GOVSITE_[A-Z]|/api/hooks/+(ask|report){_END}"


def _folder(path: str) -> str:
    """For RE2, and without what `_UNQUOTED` takes out. A project's own `data` folder is not `/data`."""
    escaped = re.sub(r"[^\w/-]", lambda found: rf"\x{{{ord(found[0]):x}}}", re.sub(r"[\"'\\]", "", path))
    return rf"(^|[\s=:<>(,/]|\.\.|\s-\w+){escaped}" if path.rfind("/") == 0 else escaped


def _plain(name: str) -> str:
    return "_".join(words_in(re.sub("^(clock|goals|collaboration|message_user)", r"\1_", name)))
