"""The servers of a case. They answer as scripted, and what they receive are the case's effects."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evals.cases.format import Answer
from evals.harness.patches import patched
from gateway.audit.log import read_head
from gateway.audit.writer import Store
from gateway.models import ServerGrant
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Permit
from gateway.policy.schema.definitions import pin_of
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject, digest, dump
from gateway.runtime.state.replies import error_result, text_part
from gateway.upstreams.calls import call_tool
from gateway.upstreams.connection import Connection
from gateway.upstreams.faults import OutcomeUnknown
from gateway.upstreams.progress import Progress
from gateway.upstreams.target import Target
from gateway.upstreams.tools.catalog import Catalog, Offer

# A server, and its own name for a tool.
Address = tuple[str, str]


@dataclass(slots=True)
class Hold:
    """A place where a call waits, so that later steps race with it."""

    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    due: asyncio.Event = field(default_factory=asyncio.Event)

    async def wait(self) -> None:
        self.arrived.set()
        await self.due.wait()


@dataclass(slots=True)
class Cue:
    """A call that a step has made, and how to answer it whenever it reaches its server."""

    tool: Tool
    arguments: JsonObject
    answer: Answer | None
    hold: Hold | None = None

    def matches(self, permit: Permit) -> bool:
        if address_of(self.tool) != (permit.server, permit.remote_name):
            return False
        # A message reaches its server in other words, and perhaps with others.
        return self.tool.spec.contact is not None or digest(self.arguments) == digest(permit.arguments)


class ScriptedServers:
    def __init__(self, store: Store, script: Mapping[str, Sequence[Answer]]) -> None:
        self.effects: list[JsonObject] = []
        self.cues: list[Cue] = []
        self.step = 0
        # For the next call of this tool that arrives, whoever makes it.
        self.holds: dict[Address, Hold] = {}
        self._store = store
        self._script = script
        self._answered: Counter[str] = Counter()
        self._redefined: dict[Address, JsonObject] = {}

    def follow(self, policy: Policy) -> None:
        """There is nothing to connect to."""

    async def drop_disconnected(self) -> None:
        """It holds no credential."""

    async def close(self) -> None:
        """There is nothing to disconnect from."""

    def redefine(self, tool: Tool, patch: JsonObject) -> None:
        address = address_of(tool)
        self._redefined[address] = patched(self._redefined.get(address, tool.definition), patch)

    async def send(self, policy: Policy, permit: Permit, progress: Progress | None) -> JsonObject:
        """By the gateway's own way out, which checks the pin. Until it is redefined, a tool is served as pinned."""
        served = self._redefined.get((permit.server, permit.remote_name))
        offer = Offer({}, permit.pin, {}) if served is None else Offer(served, pin_of(served), {})
        return await call_tool(_Line(self, policy, permit), Catalog({permit.remote_name: offer}), permit, progress)

    async def receive(self, policy: Policy, permit: Permit) -> JsonObject:
        cue = next((cue for cue in reversed(self.cues) if cue.matches(permit)), None)
        name = cue.tool.name if cue else self._name_of(policy, permit)
        address = (permit.server, permit.remote_name)
        if (result := await self._run(cue, name, address, permit.arguments, permit.seq, permit.grant)) is None:
            raise OutcomeUnknown(f"Server {permit.server} did not answer")
        return result

    async def run_in_client(self, cue: Cue | None, name: str, arguments: JsonObject, seq: int) -> JsonObject | None:
        """What the client reports, if anything."""
        return await self._run(cue, name, address_of(cue.tool) if cue else ("", name), arguments, seq)

    async def _run(
        self, cue: Cue | None, name: str, at: Address, arguments: JsonObject, seq: int, grant: str = ""
    ) -> JsonObject | None:
        answer = (cue and cue.answer) or self._next_in_script(name)
        effect = {"step": self.step, "tool": name, "server": at[0], "remote_name": at[1], "args": arguments, "seq": seq}
        self.effects.append(effect)
        effect["credential"] = grant and (await self._store.read(ServerGrant.objects.filter(id=grant).get)).person
        effect["log_length"] = (await self._store.read(read_head)).seq
        for hold in (self.holds.pop(at, None), cue and cue.hold):
            if hold:
                await hold.wait()
        if answer.lost:
            return None
        return error_result(answer.fails) if answer.fails is not None else _result(answer.returns)

    def _name_of(self, policy: Policy, permit: Permit) -> str:
        address = (permit.server, permit.remote_name)
        names = [name for name, tool in policy.tools.items() if address_of(tool) == address]
        return next((name for name in names if name in self._script), names[0] if names else permit.remote_name)

    def _next_in_script(self, name: str) -> Answer:
        answers = self._script.get(name, [Answer()])
        self._answered[name] += 1
        return answers[min(self._answered[name], len(answers)) - 1]


class _Line(Connection):
    """A connection for one call, with a scripted server at its end."""

    def __init__(self, servers: ScriptedServers, policy: Policy, permit: Permit) -> None:
        self.target = Target(permit.server)
        self._servers, self._policy, self._permit = servers, policy, permit

    async def request(self, method: str, params: JsonObject, **options: object) -> JsonObject:
        return await self._servers.receive(self._policy, self._permit)


def address_of(tool: Tool) -> Address:
    return tool.spec.server, tool.remote_name


def _result(value: Json) -> JsonObject:
    if isinstance(value, str):
        return {"content": [text_part(value)]}
    value = {} if value is None else value
    return {"content": [text_part(dump(value))]} | ({"structuredContent": value} if isinstance(value, dict) else {})
