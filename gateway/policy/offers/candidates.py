"""The kinds of call that one call may stand for, the most useful first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from gateway.policy.cel.functions import values
from gateway.policy.compiled import Policy
from gateway.policy.languages.shell.prefixes import needs
from gateway.policy.offers.conditions import all_of, inside, one_of, only, quoted, runs, same
from gateway.policy.offers.folders import folder_for, lies_in, outermost, project_folders
from gateway.policy.offers.roles import Role, role_of, says_delete, says_read
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject

Kind = Literal["folder", "command", "recipient", "call"]

RUNS_WHAT_IT_EDITS = "This runs code that the agent can also edit, so it can then do whatever that code can."
EDITS_WHAT_IT_RUNS = "This agent can also run code. Where that is allowed too, it can run whatever it writes here."
DELETES = "This can delete things."
REPEATS = "The agent can repeat it any number of times."


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    kind: Kind
    tools: tuple[str, ...]
    when: str
    # What follows "Let the agent". It can hold the agent's text.
    what: str
    folders: tuple[str, ...] = ()
    caution: str = ""
    recommended: bool = False


def candidates_for(
    policy: Policy, tool: Tool, arguments: JsonObject, reached: Sequence[Tool], siblings: Sequence[Tool] = ()
) -> Iterator[Candidate]:
    """`reached` is all that the agent can use, and `siblings` those that one allowance may cover along with `tool`."""
    case = _Case(policy, tool, role_of(tool), arguments, [role_of(other) for other in reached])
    if case.role.kinds.command:
        yield from _command(case)
    elif case.role.kinds.recipients:
        yield from _recipient(case)
    elif case.edits:
        yield from _edits(case, siblings)
    elif case.role.kinds.paths:
        yield from _tool_in_folder(case)
    yield _very_call(case)


@dataclass(frozen=True, slots=True)
class _Case:
    policy: Policy
    tool: Tool
    role: Role
    arguments: JsonObject
    reached: list[Role]

    @property
    def views(self) -> bool:
        """An editor that is only asked to show a file."""
        return any(says_read(self.arguments.get(name)) for name in self.role.choices)

    @property
    def edits(self) -> bool:
        chosen = (self.arguments[name] in words for name, words in self.role.choices.items() if name in self.arguments)
        return self.role.edits and all(chosen) and not self.views

    @property
    def deletes(self) -> bool:
        return self.role.deletes or any(says_delete(self.arguments.get(name)) for name in self.role.choices)

    def held(self, *but: str) -> list[str]:
        return [name for name in self.arguments if name not in self.role.open and name not in but]

    def varying(self, *names: str) -> str:
        """Only these and the open arguments may differ from this call's."""
        return all_of(only([*self.arguments, *self.role.open, *names]), same(self.arguments, self.held(*names)))

    def folder(self) -> str | None:
        paths = values(self.arguments, list(self.role.kinds.paths))
        is_text = all(isinstance(path, str) for path in paths)
        return folder_for(self.policy, self.tool, paths) if is_text else None

    def caution(self, *, runs_code: bool) -> str:
        can_edit = any(role.edits or role.kinds.command for role in self.reached)
        return DELETES if self.deletes else RUNS_WHAT_IT_EDITS if runs_code and can_edit else ""


def _edits(case: _Case, siblings: Sequence[Tool]) -> Iterator[Candidate]:
    if not (folder := case.folder()):
        return
    held = case.held(*case.role.kinds.paths, *case.role.choices)
    editors = {case.tool.name: case.role} | {
        other.name: role
        for other in siblings
        if other.spec.server == case.tool.spec.server and _edits_alike(other, role := role_of(other), held)
    }
    paths = sorted({name for role in editors.values() for name in role.kinds.paths})
    choices: dict[str, set[str]] = {}
    for role in editors.values():
        for name, words in role.choices.items():
            choices.setdefault(name, set()).update(words)
    can_run = any(role.kinds.command for role in case.reached)
    yield Candidate(
        kind="folder",
        tools=tuple(sorted(editors)),
        when=all_of(
            inside(paths, folder),
            *(one_of(name, sorted(words)) for name, words in sorted(choices.items())),
            only([*paths, *choices, *held, *(name for role in editors.values() for name in role.open)]),
            same(case.arguments, held),
        ),
        what=f"edit anything under {quoted(folder)} but hidden files, with {_listed(sorted(editors))}",
        folders=(folder,),
        caution=EDITS_WHAT_IT_RUNS if can_run else "",
        recommended=True,
    )


def _edits_alike(tool: Tool, role: Role, held: list[str]) -> bool:
    """Whether it is an editor that can be called within the condition."""
    schema, known = tool.input_schema, {*role.kinds.paths, *role.choices, *role.open, *held}
    return role.edits and set(schema.get("required", ())) <= known and set(held) <= set(schema.get("properties", ()))


def _tool_in_folder(case: _Case) -> Iterator[Candidate]:
    if folder := case.folder():
        verb = "view" if case.views else f"use {case.tool.name} in this same way on"
        yield Candidate(
            kind="folder",
            tools=(case.tool.name,),
            when=all_of(inside(case.role.kinds.paths, folder), case.varying(*case.role.kinds.paths)),
            what=f"{verb} anything under {quoted(folder)} but hidden files",
            folders=(folder,),
            caution=case.caution(runs_code=case.role.runs_code),
            recommended=case.views and not case.deletes,
        )


def _command(case: _Case) -> Iterator[Candidate]:
    kinds = case.role.kinds
    if not isinstance(text := case.arguments.get(kinds.command), str):
        return
    found, folders = needs(text), project_folders(case.policy, case.tool)
    for path in (*values(case.arguments, [kinds.working_folder]), *found.folders, *found.paths):
        if not lies_in(str(path), folders):
            # To read one file is no reason to read those beside it.
            if not (folder := folder_for(case.policy, case.tool, [str(path)], beside=bool(found.prefixes))):
                return
            folders = outermost([*folders, folder])
    found = needs(text, folders)
    if found.prefixes is None:
        return
    begun = f"{_listed(list(map(quoted, found.prefixes)))} with any further words, and " if found.prefixes else ""
    where = f"under {_listed(list(map(quoted, folders)))}" if folders else "where its shell stands"
    yield Candidate(
        kind="command",
        tools=(case.tool.name,),
        when=all_of(runs(kinds.command, found.prefixes, folders), case.varying(kinds.command)),
        what=f"run {begun}commands that only read, {where}",
        folders=tuple(folders),
        caution=case.caution(runs_code=found.runs_code),
        recommended=not case.deletes,
    )


def _recipient(case: _Case) -> Iterator[Candidate]:
    recipients = values(case.arguments, list(case.role.kinds.recipients))
    if recipients and case.role.open:
        # A number may be an amount, which is paid again with each call.
        has_amount = any(type(case.arguments[name]) in (int, float) or "amount" in name for name in case.held())
        yield Candidate(
            kind="recipient",
            tools=(case.tool.name,),
            when=case.varying(),
            what=f"use {case.tool.name} for {_listed(list(map(quoted, recipients)))} with any other wording",
            caution=case.caution(runs_code=False) or (REPEATS if has_amount else ""),
            recommended=not (case.deletes or has_amount),
        )


def _very_call(case: _Case) -> Candidate:
    """Never recommended: most calls are meant once, and this is all that is offered for the riskiest."""
    text = case.arguments.get(case.role.kinds.command)
    runs_code = needs(text).runs_code if case.role.kinds.command and isinstance(text, str) else case.role.runs_code
    return Candidate(
        kind="call",
        tools=(case.tool.name,),
        when=f"args == {quoted(case.arguments)}",
        what=f"repeat this very call of {case.tool.name}",
        caution=f"{REPEATS} {case.caution(runs_code=runs_code)}".strip(),
    )


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
