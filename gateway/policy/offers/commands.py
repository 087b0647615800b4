"""Offers for a shell command."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gateway.policy.cel.functions import values
from gateway.policy.compiled import Policy
from gateway.policy.controls.read_when import only_reads
from gateway.policy.hooks.own_tools import TYPE_UNHOOKED
from gateway.policy.languages.shell.describing import describe
from gateway.policy.languages.shell.prefixes import Needs, needs
from gateway.policy.offers.candidates import Candidate, Case, listed
from gateway.policy.offers.conditions import all_of, inside, quoted, runs
from gateway.policy.offers.folders import folder_for, lies_in, outermost, project_folders, projects_in
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject

CHANGES_HIDDEN_FILES = "These commands can also change git's settings, and so make even `git status` run any code."
STARTS_ELSEWHERE = "Its shell is not known to start in these folders, and a relative path reaches wherever it does."
HOLDS_THE_PROJECT = "This reaches beyond the project, to all else in the folder that holds it."
_MAY_LEAD_OUT = re.compile(r"~|\.\.|/\.\w")


def with_further_words(case: Case, text: str) -> Iterator[Candidate]:
    if not (folders := _folders(case, needs(text))) or (found := needs(text, folders)).prefixes is None:
        return
    name, start = case.role.kinds.command, case.role.kinds.working_folder
    # A relative path counts as inside the folders, so the command must start there.
    starts = " || ".join(inside([start], folder) for folder in folders)
    confined = start in case.role.open or starts_in(case.policy, case.tool, case.arguments, folders)
    begun = f"{listed(list(map(quoted, found.prefixes)))} with any further words, and " if found.prefixes else ""
    where = f"under {listed(list(map(quoted, folders)))}{'' if confined else ' or wherever its shell stands'}"
    cautions = (
        case.caution(runs_code=found.runs_code) or (CHANGES_HIDDEN_FILES if found.prefixes else ""),
        "" if confined else STARTS_ELSEWHERE,
        HOLDS_THE_PROJECT if any(projects_in(case.policy, case.tool, folder) for folder in folders) else "",
    )
    yield Candidate(
        kind="command",
        tools=(case.tool.name,),
        when=all_of(
            runs(name, found.prefixes, folders), f"({starts})" if start in case.role.open else "", case.varying(name)
        ),
        what=f"run {begun}commands that only read, {where}",
        folders=tuple(folders if confined else [*folders, _cwd(case.policy, case.tool)]),
        caution=" ".join(filter(None, cautions)),
        recommended=confined and not case.deletes,
    )


def starts_in(policy: Policy, tool: Tool, arguments: JsonObject, folders: Sequence[str]) -> bool:
    """By the call's working folder, or else by its server's, or by a `read_when` that already takes it to."""
    if given := values(arguments, [tool.kinds.working_folder]):
        return all(lies_in(str(each), folders) for each in given)
    if lies_in(_cwd(policy, tool), folders):
        return True
    required = {name: value for name, value in arguments.items() if name in tool.input_schema.get("required", ())}
    projects = project_folders(policy, tool)
    within = bool(projects) and all(lies_in(each, folders) for each in projects)
    return within and only_reads(policy, tool, required | {tool.kinds.command: "ls"})


def _cwd(policy: Policy, tool: Tool) -> str:
    server = policy.snapshot.servers.get(tool.spec.server)
    return server.cwd if server else ""


def repeated(case: Case, text: str) -> Iterator[Candidate]:
    """Commands are run again and again, so this is recommended for one in which the parser finds nothing amiss."""
    found = needs(text)
    if found.prefixes is None and case.tool.client in TYPE_UNHOOKED:
        # It may open a shell.
        return
    folders = _folders(case, found)
    is_tame = not (folders is None or _MAY_LEAD_OUT.search(text) or any(each.alarming for each in describe(text)))
    offer = case.very_call(runs_code=found.runs_code)
    yield replace(offer, folders=tuple(folders or ()) if is_tame else (), recommended=is_tame and not case.deletes)


def _folders(case: Case, found: Needs) -> list[str] | None:
    """The project's, and those of what the command names outside them. None if one of those is not fit."""
    folders = project_folders(case.policy, case.tool)
    for path in map(str, (*values(case.arguments, [case.role.kinds.working_folder]), *found.folders, *found.paths)):
        if not lies_in(path, folders):
            # To read one file is no reason to read those beside it.
            if not (folder := folder_for(case.policy, case.tool, [path], beside=bool(found.prefixes))):
                return None
            folders = outermost([*folders, folder])
    return folders
