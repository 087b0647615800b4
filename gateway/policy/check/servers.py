"""Doubts about a server's defaults."""

from collections.abc import Iterator

from gateway.policy.compiled import Policy
from gateway.policy.problems import Place, Problem
from gateway.policy.schema import arguments
from gateway.policy.schema.paths import ArgumentPath


def server_defaults_problems(policy: Policy) -> Iterator[Problem]:
    for name, server in policy.snapshot.servers.items():
        if not server.defaults:
            continue
        defaults = server.new_tool(name)
        tools = [tool for tool in policy.tools.values() if tool.active and tool.spec.server == name]
        for path in defaults.argument_scopes if tools and all(tool.definition for tool in tools) else ():
            if all(arguments.resolve(tool.input_schema, ArgumentPath.parse(path)) == "absent" for tool in tools):
                message = f"None of its tools has an argument {path}. Check the spelling."
                yield Problem(("servers", name, "defaults", "argument_scopes", path), message, warning=True)
        for tool in tools:
            overridden: list[tuple[Place, str]] = [
                (("scopes",), s) for s in defaults.scopes if s not in tool.spec.scopes
            ]
            for path, scope in defaults.argument_scopes.items():
                if tool.spec.argument_scopes.get(path, scope) != scope:
                    overridden.append((("argument_scopes", path), scope))
            for keys, scope in overridden:
                if scope in policy.forbidden:
                    message = (
                        f"It still needs {scope}. A forbidden scope in the defaults of {name} cannot be overridden."
                    )
                    yield Problem(("tools", tool.name, *keys), message, warning=True)
