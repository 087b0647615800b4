"""Where the paths in a text lead. Only the text is read: a symbolic link is not seen."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from gateway.policy.cel.functions import Ambiguous, under
from gateway.policy.languages.shell.words import Command, Unreadable, Word

# Where the shell starts. It lies in the folders, and may be the top of one.
START = "."
HOME = "~"
_MOST_PLACES = 16


def with_places(commands: Sequence[Command]) -> Iterator[tuple[Command, set[str]]]:
    """Each command, with every folder that it may run in, since any cd may fail."""
    worked, failed = {START}, set[str]()
    here, skipped_worked, skipped_failed = set[str](), set[str](), set[str]()
    for command in commands:
        if command.joiner != "|":
            skipped_worked = worked if command.joiner == "||" else set()
            skipped_failed = failed if command.joiner == "&&" else set()
            here = {"&&": worked, "||": failed}.get(command.joiner, worked | failed)
        if len(here) > _MOST_PLACES:
            raise Unreadable
        yield command, here
        target = destination(command)
        moved = here if target is None else {posixpath.normpath(joined(place, target)) for place in here}
        # Shells differ on whether the last command of a pipeline moves the shell itself.
        worked = moved | skipped_worked | (here if command.joiner == "|" else set())
        failed = here | skipped_failed


def destination(command: Command) -> str | None:
    """Where it goes, if it is a cd."""
    match command.words:
        case (Word("cd"), Word(target, None)) if not target.startswith("-"):
            return target
        case (Word("cd"), *_):
            return HOME
    return None


def joined(place: str, path: str) -> str:
    return path if path.startswith(HOME) or re.match("[A-Za-z]:/", path) else posixpath.join(place, path)


def possible_paths(words: Iterable[Word]) -> list[Word]:
    """Whatever could lead out of the working folder, in words of which it is not known which are paths."""
    found = []
    for word in words:
        pieces = [word.text, *re.split("[=:,@]", word.text), re.sub(r"^-\w+", "", word.text)]
        leading_out = [piece for piece in pieces if re.search(r"^[/~]|(?:^|/)\.\.(?:/|$)", piece)]
        found += [word] if word.is_glob else []
        found += [Word(piece) for piece in dict.fromkeys(leading_out)]
    return found


def inside(paths: Iterable[Word], places: set[str], folders: Sequence[str]) -> bool:
    return all(
        not _may_match_parent(path) and _inside(joined(place, path.text), folders)
        for path in set(paths) - {Word("/dev/null")}
        for place in places
    )


def _may_match_parent(path: Word) -> bool:
    parts = [part for part in path.text.split("/") if part.startswith((".", "[")) and part != ".."]
    return path.is_glob and any("[" in part or fnmatchcase("..", part) for part in parts)


def _inside(path: str, folders: Sequence[str]) -> bool:
    if path.startswith(HOME) or not folders:
        return False
    if not re.match("/|[A-Za-z]:/", path):
        path, folders = f"/start/{path}", ["/start"]
        if re.match(r"\.\.(?:/|$)", posixpath.normpath(path.removeprefix("/start/"))):
            return False
    # Only a .. that is taken from inside is worked out: a link outside could lead anywhere.
    before_parent = re.search(r"/\.\.(?:/|$)", path)
    stops = [path[: before_parent.start()]] if before_parent else []
    try:
        return any(all(under(stop, folder) for stop in (*stops, _without_parents(path, folder))) for folder in folders)
    except Ambiguous:
        return False


def _without_parents(path: str, folder: str) -> str:
    """Stops at the first .. that leaves the folder."""
    top, kept = len([part for part in folder.split("/") if part not in ("", ".")]), list[str]()
    root, _, rest = path.partition("/")
    if not root and rest.startswith("/"):
        return path
    for part in rest.split("/"):
        if part == "..":
            kept = kept[:-1]
            if len(kept) + bool(root) < top:
                break
        elif part not in ("", "."):
            kept.append(part)
    return "/".join([root, *kept]) if kept else f"{root}/"
