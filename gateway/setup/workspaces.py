"""What a server works on: a project's folders, and a kind of database."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from gateway.policy.offers.folders import fit_folders, lies_in
from gateway.policy.schema.kinds import databases_in, dialect_among
from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.registry.servers.data_folder import folder_fault
from gateway.upstreams.tools.catalog import Listing

# With these, uv and npm are told where a server's own code is.
_OF_A_RUNNER = {"--directory", "--project", "--from", "--with", "--prefix", "--cache", "--cache-dir"}
_ELSEWHERE = {"docker", "podman", "nerdctl", "kubectl", "ssh", "wsl", "mcp-remote", "mcp-proxy"}


@dataclass(frozen=True, kw_only=True)
class Workspace:
    folders: tuple[str, ...] = ()
    dialect: str = ""
    # The folder in which the server starts, if that is known.
    start: str = ""

    @property
    def starts_inside(self) -> bool:
        return lies_in(self.start, self.folders)


def workspace_of(spec: ServerSpec, listing: Listing, folders: Sequence[str] = ()) -> Workspace:
    """The folders given, or else its `cwd`, or else those among its arguments."""
    found = folders or _projects([spec.cwd]) or _projects(_folder_arguments(spec))
    return Workspace(folders=tuple(dict.fromkeys(found)), dialect=_dialect(spec, listing), start=_start(spec))


def runs_here(spec: ServerSpec) -> bool:
    """Whether `cwd` would reach its shell, which it does not in a container or on another machine."""
    return bool(spec.command) and _ELSEWHERE.isdisjoint(Path(word).name.partition("@")[0] for word in spec.command)


def project_folder(typed: str) -> str:
    """In full. It need not exist, since the server may run in a container."""
    # Path.expanduser raises on `~text` that names no user.
    folder = os.path.normpath(Path.cwd() / os.path.expanduser(typed))  # noqa: PTH111
    if fault := _project_fault(folder):
        raise Refused(f"{folder} {fault}. Name the project's own folder.")
    return folder


def _project_fault(folder: str) -> str:
    if not lies_in(folder, [folder]):
        return "has a character that a policy's paths cannot have"
    if Path.home().resolve().is_relative_to(os.path.realpath(folder)):
        return "holds more than a project, and an agent could read all of it unasked"
    return "holds Govsite's keys and log, which an agent could then read unasked" if folder_fault((), folder) else ""


def _projects(paths: Sequence[str]) -> list[str]:
    """A system folder, or another user's home, is a project only if a person says so."""
    return [each for each in fit_folders(paths) if fit_folders([os.path.realpath(each)]) and not _project_fault(each)]


def _folder_arguments(spec: ServerSpec) -> list[str]:
    # Path.is_dir raises on an argument that is too long to be a path.
    return [path for option, path in _arguments(spec) if option not in _OF_A_RUNNER and os.path.isdir(path)]  # noqa: PTH112


def _start(spec: ServerSpec) -> str:
    moved = (path for option, path in _arguments(spec) if option == "--directory" and path)
    return next(moved, spec.cwd) if runs_here(spec) else ""


def _arguments(spec: ServerSpec) -> Iterator[tuple[str, str]]:
    """Each, after the option that it may belong to."""
    for before, word in pairwise(spec.command):
        yield word.partition("=")[::2] if word.startswith("-") else (before, word)


def _dialect(spec: ServerSpec, listing: Listing) -> str:
    """A connection string's scheme picks among the databases that the server's name and its tools speak of."""
    settings = [*spec.command, *spec.env.values()]
    connected = databases_in(" ".join(re.findall(r"(\w+)(?:\+\w+)?://", " ".join(settings))))
    names = [word.rpartition("/")[2] for word in spec.command if "://" not in word]
    words = [*names, spec.url.partition("?")[0], *spec.env, *(str(tool.get("description")) for tool in listing)]
    named = databases_in(" ".join(words))
    return dialect_among(connected & named if connected and named else connected | named)
