"""Which folder an offer names. Only text is read: the files may be on another machine."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gateway.policy.cel.functions import Ambiguous, under
from gateway.policy.cel.syntax import Node
from gateway.policy.compiled import Policy
from gateway.policy.tools import Tool
from gateway.policy.values import Json

_HOME = r"(/var|/usr|/export|/mnt/[a-z])?/(home|users)/[^/]+|/root"
# These hold the folders of many people or programs. One of those may be offered.
_SHARED = (
    r"|/(tmp|srv|opt|mnt|media|volumes|home|users|data|export(/home)?)"
    rf"|/(mnt|media|volumes)/[^/]+(/users|/home)?|{_HOME}"
)
_SYSTEM = (
    r"/(etc|s?bin|lib(32|64|exec)?|boot|dev|proc|sys|run|snap|nix|system|library|applications|opt/homebrew)"
    rf"|/usr(?!/(src|home)/.)|/var(?!/(www|tmp|folders|home)/.)|({_HOME})/(bin|library|appdata)|/mnt/[a-z]/windows"
)
_NEVER = re.compile(rf"(/private)?({_SHARED}|({_SYSTEM})(/.*)?)", re.IGNORECASE)
_SECRET = re.compile(r"/\.(git|ssh|gnupg|aws|kube|docker)(/|$)", re.IGNORECASE)
_FILE = re.compile(r".*\.[A-Za-z]\w*|.*/([A-Z]+|[A-Z][a-z]+file)")


def project_folders(policy: Policy, tool: Tool) -> list[str]:
    """Where the tools of its server may read unasked, or else where that server runs."""
    siblings = [other for other in policy.tools.values() if other.spec.server == tool.spec.server and other.active]
    server = policy.snapshot.servers.get(tool.spec.server)
    trees = [other.read_when.tree for other in siblings if other.read_when]
    named = fit_folders(folder for tree in trees for folder in _named_in(tree, policy.lists))
    return named or fit_folders([server.cwd] if server else [])


def projects_in(policy: Policy, tool: Tool, folder: str) -> list[str]:
    """The project's folders that lie below this one, which may then hold other projects too."""
    return [each for each in project_folders(policy, tool) if each != folder and lies_in(each, [folder])]


def known_folders(policy: Policy, tool: Tool) -> list[str]:
    """The project's folders, and whatever else its server was started with."""
    server = policy.snapshot.servers.get(tool.spec.server)
    given = [server.cwd, *(word.rpartition("=")[2] for word in server.command[1:])] if server else []
    return fit_folders([*project_folders(policy, tool), *given])


def folder_for(policy: Policy, tool: Tool, paths: Sequence[str], *, beside: bool = True) -> str | None:
    """The narrowest known folder that holds them all, or else their own. None if there is no fit one.

    A file's own folder is the one that holds it, if `beside` and that is fit, and otherwise just the file.
    """
    if not paths or not all(lies_in(path, ["/"]) for path in paths):
        return None
    if known := [folder for folder in known_folders(policy, tool) if all(lies_in(path, [folder]) for path in paths)]:
        return max(known, key=len)
    shared = posixpath.commonpath(paths)
    is_file = beside and _FILE.fullmatch(shared)
    own = [posixpath.dirname(shared), shared] if is_file else [shared]
    return next(iter(fit_folders(own)), None) if "/." not in shared else None


def lies_in(path: str, folders: Iterable[str]) -> bool:
    try:
        return path.startswith("/") and any(under(path, folder) for folder in folders)
    except Ambiguous:
        return False


def outermost(folders: Iterable[str]) -> list[str]:
    distinct = set(folders)
    return sorted(folder for folder in distinct if not lies_in(folder, distinct - {folder}))


def fit_folders(folders: Iterable[str]) -> list[str]:
    """Never the root, a home folder or a system folder."""
    plain = (posixpath.normpath(folder).rstrip("/") for folder in folders if lies_in(folder, ["/"]))
    return list(dict.fromkeys(folder for folder in plain if not (_NEVER.fullmatch(folder) or _SECRET.search(folder))))


def _named_in(node: Node, lists: Mapping[str, Sequence[Json]]) -> Iterator[str]:
    if node.kind == "call" and node.name in ("under", "shell_reads", "shell_runs"):
        for each in node.children[-1].walk():
            is_list = each.kind == "select" and each.children == (Node("variable", "lists"),)
            named = lists.get(each.name, ()) if is_list else [each.value]
            yield from (folder for folder in named if isinstance(folder, str))
    elif node.name != "!_":
        for child in node.children:
            yield from _named_in(child, lists)
