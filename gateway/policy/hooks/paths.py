"""Where a client will take a path, a pattern or a patch to lead. Only text is read: a symbolic link is not seen."""

import posixpath
import re

from gateway.policy.values import Json

# It goes before whatever cannot be placed. `under` fails on it, so no condition takes it to lie in a folder.
UNCLEAR = "?"

# Clients differ on these: one expands ~, one drops an @ or decodes %2e, and some trim white space.
_READ_OTHERWISE = re.compile(r"^[~@$?\"'\s]|^\w+:|^//|\s$|%[0-9A-Fa-f]{2}|\\|(^|/)\.\.(/|$)")
# A pattern can put a / or a .. together from its parts, as {,.}{,.}/ does.
_MAY_LEAVE = re.compile(r"[{,(|\s][/~]|[{,][,}]|\.(?![\w*]|\{\w)")
# All that Codex or OpenCode takes for a file's name, and also a line of context that looks like one.
_NAMES_A_FILE = re.compile(r"\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): ?(.*)")
_OTHER_MARKER = re.compile(r"\*\*\*(?! (Begin Patch|End Patch|End of File)\s*$)|\s*\*\*\* Environment")


def placed(path: str, cwd: str) -> str:
    """In full, or else marked `UNCLEAR`."""
    start = "/" if path.startswith("/") else cwd
    # Only the first steps may climb: after a name, where .. leads depends on symbolic links.
    rest = re.sub(r"^(\.\.?(/+|$))+", "", path)
    if start.startswith("/") and all(part.isprintable() and not _READ_OTHERWISE.search(part) for part in (start, rest)):
        return posixpath.normpath(posixpath.join(start, path))
    return UNCLEAR + path.removeprefix(UNCLEAR)


def beyond(pattern: Json) -> list[str]:
    """What a pattern, or a list of them, may reach outside the folder that is searched."""
    if isinstance(pattern, list):
        return [path for each in pattern for path in beyond(each)]
    if not isinstance(pattern, str):
        return [] if pattern is None else [UNCLEAR]
    plain = pattern.removeprefix("./")
    if _MAY_LEAVE.search(plain) or _READ_OTHERWISE.search(plain.replace("?", "*")) or plain.startswith(":"):
        return [UNCLEAR + pattern]
    return [plain] if plain.startswith("/") else []


def patched_by(patch: Json, cwd: str) -> list[str]:
    """Each file that it adds, changes, deletes or moves to."""
    paths = []
    for line in patch.split("\n") if isinstance(patch, str) else ():
        if named := _NAMES_A_FILE.fullmatch(line.removesuffix("\r")):
            paths.append(placed(named[1], cwd))
        elif _OTHER_MARKER.match(line):
            paths.append(UNCLEAR)
    return paths or [UNCLEAR]
