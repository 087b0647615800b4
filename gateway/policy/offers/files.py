"""Offers for a call that names files."""

from collections.abc import Iterator, Sequence

from gateway.policy.cel.functions import values
from gateway.policy.offers.candidates import EDITS_WHAT_IT_RUNS, Candidate, Case, listed
from gateway.policy.offers.conditions import all_of, inside, one_of, only, quoted, same
from gateway.policy.offers.folders import folder_for, projects_in
from gateway.policy.offers.roles import Role, role_of
from gateway.policy.tools import Tool


def edits_in_folder(case: Case, siblings: Sequence[Tool]) -> Iterator[Candidate]:
    """`siblings` are the tools of its server that one allowance could cover along with it."""
    if not (folder := _folder(case)):
        return
    held = case.held(*case.role.kinds.paths, *case.role.choices)
    editors = {case.tool.name: case.role} | {
        other.name: role for other in siblings if _edits_alike(other, role := role_of(other), held)
    }
    if projects_in(case.policy, case.tool, folder):
        # To move or copy a folder that lies directly in it is to reach all below that.
        editors = {name: role for name, role in editors.items() if len(role.kinds.paths) == 1}
        if case.tool.name not in editors:
            return
    paths = sorted({name for role in editors.values() for name in role.kinds.paths})
    choices: dict[str, set[str]] = {}
    for role in editors.values():
        for name, words in role.choices.items():
            choices.setdefault(name, set()).update(words)
    condition, place = _within(case, paths, folder)
    can_run = any(role.kinds.command for role in case.reached)
    yield Candidate(
        kind="folder",
        tools=tuple(sorted(editors)),
        when=all_of(
            condition,
            *(one_of(name, sorted(words)) for name, words in sorted(choices.items())),
            only([*paths, *choices, *held, *(name for role in editors.values() for name in role.open)]),
            same(case.arguments, held),
        ),
        what=f"edit {place}, with {listed(sorted(editors))}",
        folders=(folder,),
        caution=EDITS_WHAT_IT_RUNS if can_run else "",
        recommended=True,
    )


def _edits_alike(tool: Tool, role: Role, held: list[str]) -> bool:
    """Whether it is an editor that can be called within the condition."""
    schema, known = tool.input_schema, {*role.kinds.paths, *role.choices, *role.open, *held}
    return role.edits and set(schema.get("required", ())) <= known and set(held) <= set(schema.get("properties", ()))


def tool_in_folder(case: Case) -> Iterator[Candidate]:
    if folder := _folder(case):
        condition, place = _within(case, case.role.kinds.paths, folder)
        verb = "view" if case.views else f"use {case.tool.name} in this same way on"
        yield Candidate(
            kind="folder",
            tools=(case.tool.name,),
            when=all_of(condition, case.varying(*case.role.kinds.paths)),
            what=f"{verb} {place}",
            folders=(folder,),
            caution=case.caution(runs_code=case.role.runs_code),
            recommended=case.views and not case.deletes,
        )


def edits_git(case: Case) -> bool:
    """Git runs the programs that its own files name, even for a command that counts as a read."""
    paths = values(case.arguments, list(case.role.kinds.paths))
    return case.edits and any(".git" in str(path).lower().split("/") for path in paths)


def _folder(case: Case) -> str | None:
    paths = values(case.arguments, list(case.role.kinds.paths))
    return folder_for(case.policy, case.tool, paths) if all(isinstance(path, str) for path in paths) else None


def _within(case: Case, names: Sequence[str], folder: str) -> tuple[str, str]:
    """A condition, and its words. A folder that holds the project may hold others, which stay out of reach."""
    where = f"under {quoted(folder)}"
    if projects := projects_in(case.policy, case.tool, folder):
        where = f"directly in {quoted(folder)} or under {listed(list(map(quoted, projects)))}"
    return inside(names, folder, deep_only_in=projects), f"anything {where} but hidden files"
