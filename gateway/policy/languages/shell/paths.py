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
_ROOTED = re.compile("[/~]|[A-Za-z]:/")
_MOST_PLACES = 8
_MOST_CLIMBS = 16
_LONGEST_PLACE = 500


def with_places(commands: Sequence[Command]) -> Iterator[tuple[Command, set[str]]]:
    """Each command, with every folder that it may run in, since any cd may fail."""
    worked, failed = {START}, set[str]()
    here, skipped_worked, skipped_failed = set[str](), set[str](), set[str]()
    for command in commands:
        if command.joiner != "|":
            skipped_worked = worked if command.joiner == "||" else set()
            skipped_failed = failed if command.joiner == "&&" else set()
            here = {"&&": worked, "||": failed}.get(command.joiner, worked | failed)
        if len(here) > _MOST_PLACES or any(len(place) > _LONGEST_PLACE for place in here):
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
    return path if _ROOTED.match(path) else posixpath.join(place, path)


def leads_out(text: str) -> bool:
    """Whether it could, as a path, lead out of the working folder."""
    return bool(_ROOTED.match(text)) or climbs(text)


def climbs(path: str) -> bool:
    return ".." in path.split("/")


def possible_paths(words: Iterable[Word]) -> list[Word]:
    """Whatever could lead out of the working folder, in words of which it is not known which are paths."""
    found = []
    for word in words:
        pieces = (re.sub(r"^-\w+", "", piece) for piece in (word.text, *re.split("[=:,@]", word.text)))
        found += [word] if word.is_glob else []
        found += [Word(piece) for piece in dict.fromkeys(pieces) if leads_out(piece)]
    return found


def inside(paths: Sequence[Word], places: set[str], folders: Sequence[str]) -> bool:
    """The places lie inside already, since each cd that led to one was judged by this too."""
    if not folders or any(_may_match_parent(path) for path in paths):
        return False
    whole = {joined(place, path.text) for path in paths for place in (places if climbs(path.text) else [START])}
    if sum(path.split("/").count("..") for path in whole) > _MOST_CLIMBS:
        return False
    try:
        return all(_lies_in(path, folders) for path in whole)
    except Ambiguous:
        return False


def _may_match_parent(path: Word) -> bool:
    parts = [part for part in path.text.split("/") if part.startswith((".", "["))]
    return path.is_glob and any("[" in part or fnmatchcase("..", part) for part in parts)


def _lies_in(path: str, folders: Sequence[str]) -> bool:
    if not _ROOTED.match(path):
        path, folders = f"/start/{path}", ["/start"]
    # Each .. must lead from inside to inside: out there, a link could lead anywhere.
    while step := re.search(r"/\.\.(?=/|$)", path):
        parent = posixpath.dirname(posixpath.normpath(path[: step.start()] or "/"))
        if not any(under(parent, folder) for folder in folders):
            return False
        path = parent + path[step.end() :]
    return any(under(path, folder) for folder in folders)
