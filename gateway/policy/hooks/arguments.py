"""The arguments of a client's own tool, as they are decided and as the client takes them.

The gateway adds `cwd` and, for a tool that names files, `paths`. An argument that came under such a name gets `own_`
before it, so an agent can set neither.
"""

import re

from gateway.costs.ahead import grows_with
from gateway.policy.hooks.own_tools import OWN_TOOLS, Does, OwnTool, own_tool
from gateway.policy.hooks.paths import UNCLEAR, beyond, patched_by, placed
from gateway.policy.values import JsonObject

_OWN = "own_"


def as_decided(client: str, tool: str, sent: JsonObject, cwd: str) -> JsonObject:
    """With the folder that the client works in, and all that follows from it."""
    arguments = {_OWN + name if _is_taken(client, name) else name: value for name, value in sent.items()}
    return completed(client, tool, arguments | {"cwd": cwd} if cwd else arguments)


@grows_with(2)
def completed(client: str, tool: str, arguments: JsonObject) -> JsonObject:
    """With what is worked out from the others, so that an edit can leave nothing stale."""
    own = own_tool(client, tool)
    if own is None or not (own.names_files or own.does is Does.RUNS):
        return arguments
    cwd = given if isinstance(given := arguments.get("cwd"), str) else ""
    path = _path(own, arguments, cwd)
    in_full = {own.path: path} if arguments.get(own.path) and own.path and not path.startswith(UNCLEAR) else {}
    if own.does is Does.RUNS:
        return arguments | in_full | {"cwd": path}
    paths = patched_by(arguments.get(own.patch), cwd) if own.patch else [path]
    paths += beyond(arguments.get(own.patterns)) if own.patterns else []
    return arguments | in_full | {"cwd": cwd, "paths": list(dict.fromkeys(paths))}


def for_client(client: str, decided: JsonObject) -> JsonObject:
    """Without what the gateway added."""
    return {
        name.removeprefix(_OWN) if _is_taken(client, name) else name: value
        for name, value in decided.items()
        if name.startswith(_OWN) or not _is_taken(client, name)
    }


def would_guess(client: str, tool: str, sent: JsonObject) -> bool:
    """Whether, with these arguments, the client might take another file than the one that was judged."""
    own = own_tool(client, tool)
    return own is not None and own.guesses and not str(sent.get(own.path)).startswith("/")


def _is_taken(client: str, name: str) -> bool:
    return bool(re.fullmatch(f"({_OWN})*(cwd|paths)" if client in OWN_TOOLS else f"({_OWN})*cwd", name))


def _path(own: OwnTool, arguments: JsonObject, cwd: str) -> str:
    path = arguments.get(own.path) if own.path else None
    return placed(path or cwd, cwd) if isinstance(path, str | None) else UNCLEAR
