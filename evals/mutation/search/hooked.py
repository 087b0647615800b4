"""Calls of a client's own tools, whose paths the gateway works out from their other arguments."""

from dataclasses import replace

from evals.mutation.search import samples
from evals.mutation.search.dry_run import Move
from evals.mutation.sources import read_when_clauses
from gateway.policy.compiled import Policy
from gateway.policy.hooks.arguments import as_decided, completed, for_client
from gateway.policy.hooks.own_tools import own_tool
from gateway.policy.tools import Tool

PATCH = "*** Begin Patch\n*** Delete File: {}\n*** End Patch"


def in_a_folder(policy: Policy, tool: Tool, move: Move) -> Move:
    """A client's own tool is judged from a full `cwd`, at best the project's, and a patch by its files."""
    arguments, own = dict(move.arguments), own_tool(tool.client, tool.remote_name)
    if arguments.get("cwd") == samples.TEXT:
        named = (edge for clause in read_when_clauses(tool.spec) for edge in samples.edges_of(clause, policy.lists))
        arguments["cwd"] = next((edge for edge in named if str(edge).startswith("/")), f"/{samples.TEXT}")
    if own and own.patch and arguments.get(own.patch) == samples.TEXT:
        arguments[own.patch] = PATCH.format(samples.TEXT)
    return replace(move, arguments=completed(tool.client, tool.remote_name, arguments))


def as_its_hook_asks(tool: Tool, move: Move) -> Move:
    if not tool.client:
        return move
    sent, cwd = for_client(tool.client, move.arguments), str(move.arguments.get("cwd", ""))
    return replace(move, arguments=as_decided(tool.client, tool.remote_name, sent, cwd))
