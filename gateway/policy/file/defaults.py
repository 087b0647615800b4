"""A server's `defaults`, filled into the tools of a file. From there on, each tool holds all of its own values."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from gateway.policy.file.yaml_tree import Node
from gateway.policy.problems import Place, Problem, some_of
from gateway.policy.written.specs import Registry, ToolSpec


def with_defaults(written: Registry) -> dict[str, ToolSpec]:
    """A key that a tool has takes the place of the default whole."""
    tools = dict(written.tools)
    for name, tool in written.tools.items():
        if defaults := written.defaults_of(tool.server):
            own = tool.model_dump(mode="json", include=tool.model_fields_set)
            tools[name] = ToolSpec.model_validate(defaults | own)
    return tools


def where_written(problems: Iterable[Problem], registry: Registry, tree: Node) -> Iterator[Problem]:
    """A problem with a key that tools took from their server is reported once, where it can be mended."""
    tools_with: dict[Problem, list[str]] = {}
    for problem in problems:
        if place := _in_defaults(problem.place, registry, tree):
            tools_with.setdefault(replace(problem, place=place), []).append(str(problem.place[1]))
        else:
            tools_with.setdefault(problem, [])
    for problem, tools in tools_with.items():
        yield replace(problem, message=f"For {some_of(tools)}: {problem.message}") if tools else problem


def _in_defaults(place: Place, registry: Registry, tree: Node) -> Place | None:
    if len(place) < 3 or place[0] != "tools" or (tool := registry.tools.get(str(place[1]))) is None:
        return None
    inherited = place[2] in registry.defaults_of(tool.server) and not tree.has(place[:3])
    return ("servers", tool.server, "defaults", *place[2:]) if inherited else None
