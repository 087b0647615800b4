"""The pieces of an offer's condition. An agent's text enters one only through `quoted`, so it is never syntax."""

import re
from collections.abc import Iterable, Sequence

from gateway.policy.values import Json, JsonObject, dump
from gateway.policy.visible import visible

_FIELD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED = re.compile(
    r"true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var"
    r"|void|while"
)
# With these two files, any folder is a repository, whose settings name programs that even `git status` runs.
_OF_A_REPOSITORY = "(?i)/(head|config)[/. ]*$"


def quoted(value: Json) -> str:
    """A JSON value as a CEL literal, in which every character can be seen."""
    if isinstance(value, str):
        return "".join(char if visible(char) == char else f"\\U{ord(char):08x}" for char in dump(value))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(quoted, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{quoted(key)}: {quoted(item)}" for key, item in value.items()) + "}"
    return f"{value}u" if isinstance(value, int) and value >= 2**63 else dump(value)


def argument(name: str) -> str:
    return f"args.{name}" if _FIELD.fullmatch(name) and not _RESERVED.fullmatch(name) else f"args[{quoted(name)}]"


def all_of(*conditions: str) -> str:
    """Each must bind at least as tightly as &&. Empty ones are left out."""
    return " && ".join(filter(None, conditions))


def only(names: Iterable[str]) -> str:
    """The call has no other argument."""
    return f"args.all(name, name in {quoted(sorted(set(names)))})"


def same(arguments: JsonObject, names: Iterable[str]) -> str:
    """These arguments are as given, or absent as given."""
    return all_of(
        *(
            f"{argument(name)} == {quoted(arguments[name])}" if name in arguments else f"!({quoted(name)} in args)"
            for name in names
        )
    )


def one_of(name: str, choices: Sequence[Json]) -> str:
    """The argument is one of these, or absent."""
    return f"values(args, {quoted([name])}).all(choice, choice in {quoted(choices)})"


def inside(names: Sequence[str], folder: str, *, deep_only_in: Sequence[str] = ()) -> str:
    """These arguments name at least one path, and all lie in the folder, with no hidden name below it.

    Hidden files are where other programs find what to run or to trust: .git, .envrc, .vscode, .mcp.json.
    """
    paths, hidden = f"values(args, {quoted(names)})", folder.count("/.")
    in_view = f'path.split("/.").size() == {hidden + 1}' if hidden else '!path.contains("/.")'
    not_gits = f"!path.matches({quoted(_OF_A_REPOSITORY)})"
    deep = "".join(f" || under(path, {quoted(each)})" for each in deep_only_in)
    near = f'(path.split("/").size() <= {folder.count("/") + 2}{deep})' if deep else ""
    each = all_of(f"under(path, {quoted(folder)})", in_view, not_gits, near)
    return f"{paths}.size() > 0 && {paths}.all(path, {each})"


def runs(name: str, prefixes: Sequence[str], folders: Sequence[str]) -> str:
    """Without the folders, this would let through any command that only reads, wherever it does."""
    if prefixes:
        return f"shell_runs({argument(name)}, {quoted(prefixes)}, {quoted(folders)})"
    return f"shell_reads({argument(name)}, {quoted(folders)})"
