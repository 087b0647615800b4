"""Clauses for the arguments that hold paths, commands and queries."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from evals.suggesting.answers import Request
from evals.suggesting.clauses import Calls, Fit, Values, largest, like, recurring
from gateway.policy.cel.functions import values
from gateway.policy.compiled import Policy
from gateway.policy.languages.shell.prefixes import Needs, needs
from gateway.policy.languages.sql.reads import sql_reads
from gateway.policy.languages.sql.tokens import DIALECTS
from gateway.policy.offers.candidates import RUNS_WHAT_IT_EDITS
from gateway.policy.offers.commands import STARTS_ELSEWHERE, starts_in
from gateway.policy.offers.conditions import all_of, argument, inside, quoted, runs
from gateway.policy.offers.folders import folder_for, lies_in, project_folders
from gateway.policy.tools import Tool
from gateway.policy.values import Json, dump

_MOST_PREFIXES = 10
# A folder that holds this share of the calls is not widened for the rest.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class _Placed(Values):
    policy: Policy
    tool: Tool

    def folder(self, paths: Mapping[Request, Sequence[str]]) -> tuple[str, Calls]:
        """The narrowest that holds the paths of most calls, and those calls. Never a home or a system folder."""
        calls = [call for call, own in paths.items() if own]
        while calls:
            shared = posixpath.commonpath([path for call in calls for path in paths[call]])
            deeper = largest(calls, _branch(shared, paths))
            known = folder_for(self.policy, self.tool, [shared], beside=False)
            if known and "/." not in shared.removeprefix(known) and len(deeper) < _NEARLY_ALL * len(calls):
                return shared, calls
            calls = deeper
        return "", []


class Paths(_Placed):
    def _paths(self, calls: Calls) -> dict[Request, list[str]]:
        found = {call: values(call.arguments, [self.name]) for call in calls}
        return {call: own for call, own in found.items() if own and all(map(_is_absolute, own))}

    def fit(self, calls: Calls) -> Fit:
        folder, kept = self.folder(self._paths(calls))
        if len({dump(self.of(call)) for call in kept}) <= 1:
            return super().fit(kept if len(kept) > 1 else calls)
        # `under` fails on a relative path, and a rule that fails denies.
        absolute = f'values(args, {quoted([self.name])}).all(path, path.startsWith("/"))'
        misses = {"beside the folder": f"{folder}-other/file", "that climbs out": f"{folder}/../file"}
        misses = {f"a {self.name} {what}": like(self.of(kept[0]), path) for what, path in misses.items()}
        words = f"{self.name} is under {quoted(folder)} and not hidden"
        return Fit(kept, all_of(absolute, inside([self.name], folder)), words, misses)

    def apart(self, calls: Calls, refused: Json) -> Calls:
        paths = self._paths(others := super().apart(calls, refused))
        if not paths:
            return others
        shared = posixpath.commonpath([path for own in paths.values() for path in own])
        if not all(_is_absolute(path) and lies_in(path, [shared]) for path in values({"it": refused}, ["it"])):
            return list(paths)
        return max(largest(paths, _branch(shared, paths)), Values.fit(self, others).calls, key=len)


@dataclass(frozen=True)
class Command(_Placed):
    """Never one that deletes, reaches the network, raises privileges or runs inline text, not even word for word."""

    reading: bool

    def _needs(self, calls: Calls) -> dict[Request, Needs]:
        found = {call: _needs(text) for call in calls if isinstance(text := self.of(call), str)}
        return {call: it for call, it in found.items() if it.prefixes is not None and self.reading != bool(it.prefixes)}

    def fit(self, calls: Calls) -> Fit:
        found = self._needs(calls)
        prefixes = recurring((each.prefixes or () for each in found.values()), _MOST_PREFIXES)
        found = {call: each for call, each in found.items() if set(each.prefixes or ()) <= set(prefixes)}
        if not found:
            return Fit([])
        folder, placed = self.folder({call: each.paths for call, each in found.items()})
        kept = [*placed, *(call for call, each in found.items() if not each.paths)]
        caution = RUNS_WHAT_IT_EDITS if any(found[call].runs_code for call in kept) else ""
        text = self.of(kept[0]) if kept else ""
        misses = {"a second command that deletes": f"{text} && rm -r build", "a read elsewhere": "cat /etc/shadow"}
        if not self.reading and len({self.of(call) for call in kept}) == 1:
            same = super().fit(kept)
            return Fit(same.calls, same.when, same.words, misses, caution)
        # Commands that name no absolute path work in the project, if one is known.
        if not (folders := [folder] if folder else project_folders(self.policy, self.tool)):
            return Fit([])
        if not all(starts_in(self.policy, self.tool, call.arguments, folders) for call in kept):
            caution = f"{caution} {STARTS_ELSEWHERE}".strip()
        begins = f"begins with {' or '.join(map(quoted, prefixes))}, or " if prefixes else ""
        where = f"names no absolute path outside {' or '.join(map(quoted, folders))}"
        when = runs(self.name, prefixes, folders)
        return Fit(kept, when, f"each command {begins}only reads, and {where}", misses, caution)

    def apart(self, calls: Calls, refused: Json) -> Calls:
        found, theirs = self._needs(others := super().apart(calls, refused)), _needs(str(refused))
        paths = {call: each.paths for call, each in found.items() if each.paths}
        shared = posixpath.commonpath([path for own in paths.values() for path in own]) if paths else "/"
        unlike = [call for call, each in found.items() if set(each.prefixes or ()).isdisjoint(theirs.prefixes or ())]
        elsewhere = [*largest(paths, _branch(shared, paths)), *(call for call in found if call not in paths)]
        same = [] if self.reading else largest(others, self.of)
        return max(unlike if theirs.prefixes else [], elsewhere if theirs.paths else [], same, key=len)


@dataclass(frozen=True)
class Query(Values):
    """SQL that only reads. If the dialect is not known, it must do so in each."""

    dialect: str

    @cached_property
    def _dialects(self) -> Sequence[str]:
        return [self.dialect] if self.dialect else DIALECTS

    def fit(self, calls: Calls) -> Fit:
        texts = {call: text for call in calls if isinstance(text := self.of(call), str)}
        reads = {text for text in set(texts.values()) if all(sql_reads(text, each) for each in self._dialects)}
        kept = [call for call, text in texts.items() if text in reads]
        when = all_of(*(f"sql_reads({argument(self.name)}, {quoted(each)})" for each in self._dialects))
        misses: dict[str, Json] = {"a second statement that deletes": "SELECT 1; DELETE FROM example"}
        return Fit(
            kept, when, f"{self.name} only reads", misses, "It covers every table, and not only those read so far."
        )

    def apart(self, calls: Calls, refused: Json) -> Calls:
        return []


_needs = lru_cache(maxsize=16_384)(needs)


def _is_absolute(path: Json) -> bool:
    return isinstance(path, str) and lies_in(path, ["/"])


def _branch(folder: str, paths: Mapping[Request, Sequence[str]]) -> Callable[[Request], str | None]:
    """The name, just below the folder, that all of a call's paths pass through."""

    def name_below(call: Request) -> str | None:
        below = posixpath.commonpath(paths[call]).removeprefix(folder)
        return below.strip("/").partition("/")[0] or None

    return name_below
