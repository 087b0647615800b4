"""Doubts about a server's defaults, and about who shares it."""

from collections import defaultdict
from collections.abc import Iterator

from gateway.policy.compiled import Policy
from gateway.policy.problems import Place, Problem, some_of
from gateway.policy.schema import arguments
from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.tools import Tool
from gateway.policy.written.specs import AgentSpec, Registry


def server_defaults_problems(policy: Policy) -> Iterator[Problem]:
    by_server: dict[str, list[Tool]] = defaultdict(list)
    for tool in policy.tools.values():
        by_server[tool.spec.server].append(tool)
    for name, server in policy.snapshot.servers.items():
        if not server.defaults:
            continue
        defaults = server.new_tool(name)
        tools = [tool for tool in by_server[name] if tool.active]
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


def sharing_warnings(registry: Registry) -> Iterator[Problem]:
    """A process can keep state, such as a browser's open page, and show it to whoever calls next."""
    for name, server in registry.servers.items():
        if server.active and server.credentials:
            yield from _nameless_callers(registry, name)
        if not (server.active and server.command) or server.separate or server.credentials:
            continue
        users = _agents_reaching(registry, name)
        by_people = [agent_name for agent_name, agent in users.items() if agent.used_by]
        if len(users) > 1 or by_people:
            who = f"The agents {some_of(list(users))}" if len(users) > 1 else f"The people who use {by_people[0]}"
            message = (
                f"{who} share one process of this server, so each can see what another left in it. "
                f"Write `separate: {'person' if by_people else 'agent'}` to give each their own."
            )
            yield Problem(("servers", name), message, warning=True)


def _nameless_callers(registry: Registry, server: str) -> Iterator[Problem]:
    if nameless := [name for name, agent in _agents_reaching(registry, server).items() if not agent.used_by]:
        message = (
            f"It takes each person's own credential, so every call by {some_of(nameless)} will be denied. "
            "Name the groups whose people use that agent in its `used_by`."
        )
        yield Problem(("servers", server), message, warning=True)


def _agents_reaching(registry: Registry, server: str) -> dict[str, AgentSpec]:
    offered = [tool for tool in registry.tools.values() if tool.active and tool.server == server]
    needs = {(frozenset(tool.scopes), tool.tier) for tool in offered}
    needs |= {(frozenset(each.scopes), each.tier) for each in registry.servers[server].resource_specs.values()}
    return {
        name: agent
        for name, agent in registry.agents.items()
        if agent.active
        and any(scopes and scopes.issubset(agent.scopes) and tier <= agent.clearance for scopes, tier in needs)
    }
