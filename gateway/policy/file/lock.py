"""The lock file: the definitions that a policy's tools were reviewed with."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Literal

from pydantic import ValidationError

from gateway.policy.file.splicing import with_member
from gateway.policy.instructions import pinnable
from gateway.policy.problems import PolicyError, Problem, problems_in
from gateway.policy.schema.definitions import definition_of
from gateway.policy.schema.pins import may_stay
from gateway.policy.values import JsonObject, flaw
from gateway.policy.written.fields import Spec
from gateway.policy.written.specs import GATEWAY_SERVER, PinSpec, Registry

_DEEPEST = 256


class Lock(Spec):
    version: Literal[1] = 1
    # By server, then by the server's own name for the tool, so that renaming a tool needs no new lock.
    servers: dict[str, dict[str, JsonObject]] = {}
    # Of those servers that give any.
    instructions: dict[str, str] = {}

    def pins(self, registry: Registry) -> dict[str, PinSpec]:
        return {
            name: PinSpec(definition=definition_of(definition))
            for name, tool in registry.tools.items()
            if (definition := self.servers.get(tool.server, {}).get(tool.remote_name or name))
        }

    def instructions_over(self, accepted: Mapping[str, str], registry: Registry) -> dict[str, str]:
        """The accepted instructions, with this lock's for each of the registry's servers that it covers."""
        locked = {name: pinnable(self.instructions.get(name, "")) for name in self.servers if name in registry.servers}
        return {name: text for name, text in {**accepted, **locked}.items() if text}

    def keeping(self, earlier: Mapping[str, PinSpec], registry: Registry) -> "Lock":
        """With the earlier text of each tool that has not changed, so that neither a review nor a vote is redone."""
        servers = {server: dict(definitions) for server, definitions in self.servers.items()}
        for name, pin in self.pins(registry).items():
            tool = registry.tools[name]
            if name in earlier and may_stay(earlier[name].definition, pin.definition, tool.unpinned):
                servers[tool.server][tool.remote_name or name] = earlier[name].definition
        return self.model_copy(update={"servers": servers})

    def text(self) -> str:
        unused = None if self.instructions else {"instructions"}
        return json.dumps(self.model_dump(exclude=unused), indent=2, ensure_ascii=False) + "\n"

    def written_into(self, text: str, servers: Collection[str]) -> str:
        """The text of another lock, with what this one says of these servers. No other byte changes."""
        for section, by_server in self.model_dump(exclude={"version"}).items():
            for server in servers:
                text = with_member(text, (section, server), by_server.get(server))
        return text


def parse_lock(text: str, name: str) -> Lock:
    remedy = "Write it again with `govsite policy lock`."
    try:
        lock = Lock.model_validate_json(text.removeprefix("\ufeff"))
    except ValidationError as error:
        first = problems_in(error)[0]
        raise PolicyError([Problem(first.place, f"{first.message}. {remedy}", file=name)]) from None
    if fault := flaw(lock.servers, depth=_DEEPEST):
        raise PolicyError([Problem((), f"It cannot be pinned: {fault}. {remedy}", file=name)])
    if misfiled := [Problem(place, f"It holds another tool. {remedy}", file=name) for place in _misfiled(lock)]:
        raise PolicyError(misfiled)
    return lock


def needing_pins(registry: Registry) -> list[str]:
    """The tools that are switched on, on a server that is switched on and is neither the gateway nor a client."""
    live = {name for name, server in registry.servers.items() if server.is_upstream} - {GATEWAY_SERVER}
    return [name for name, tool in registry.tools.items() if tool.active and tool.server in live]


def _misfiled(lock: Lock) -> Iterator[tuple[str, ...]]:
    for server, definitions in lock.servers.items():
        yield from (("servers", server, name) for name, found in definitions.items() if found.get("name") != name)
