"""Asking for a project's folder or a SQL dialect where init could not tell, and starting a shell in its project."""

import sys
from dataclasses import replace
from pathlib import Path

from gateway.management.base import GovsiteCommand
from gateway.policy.schema.kinds import DIALECTS
from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.setup.proposing import Proposal
from gateway.setup.reads import Kind
from gateway.setup.workspaces import project_folder, runs_here


def settle_workspaces(
    command: GovsiteCommand, servers: dict[str, ServerSpec], proposals: dict[str, Proposal], *, asking: bool
) -> None:
    """It changes the proposals, and the `cwd` of a shell that had none."""
    for server, spec in servers.items():
        own = [proposal for proposal in proposals.values() if proposal.server == server]
        if not (kinds := {proposal.reads.kind for proposal in own if proposal.reads}):
            continue
        workspace = own[0].workspace
        if asking and kinds - {Kind.SQL} and not workspace.folders:
            workspace = replace(workspace, folders=_ask_folder(command, server))
        if asking and Kind.SQL in kinds and not workspace.dialect:
            workspace = replace(workspace, dialect=_ask_dialect(command, server))
        if Kind.SHELL in kinds and workspace.folders and not workspace.start:
            # Otherwise its relative paths would start wherever `govsite serve` is run.
            if runs_here(spec) and Path(first := workspace.folders[0]).is_dir():
                workspace, servers[server] = replace(workspace, start=first), spec.model_copy(update={"cwd": first})
                command.note(f"{server} will start in {first}.")
            else:
                command.note(
                    f"Govsite cannot start {server} in {workspace.folders[0]}. Check that its shell starts there, "
                    "as a relative path counts as inside the project."
                )
        for proposal in own:
            proposal.workspace = workspace


def _ask_folder(command: GovsiteCommand, server: str) -> tuple[str, ...]:
    while typed := _answer(command, f"In which project folder may {server} read unasked? Type it, or Enter for none."):
        try:
            return (project_folder(typed),)
        except Refused as fault:
            command.note(str(fault))
    return ()


def _ask_dialect(command: GovsiteCommand, server: str) -> str:
    question = f"Which SQL does {server} speak? Type {', '.join(DIALECTS)}, or Enter for any other."
    while (typed := _answer(command, question).lower()) not in ("", *DIALECTS):
        command.note(f"Govsite cannot tell reads from writes in {typed}.")
    return typed


def _answer(command: GovsiteCommand, question: str) -> str:
    command.note(question)
    return sys.stdin.readline().strip()
