"""The servers of a case. They answer as scripted, and what they receive are the case's effects."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evals.cases.format import Answer
from gateway.audit.log import read_head
from gateway.audit.writer import Store
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Permit
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject, digest, dump
from gateway.runtime.state.replies import error_result, text_part
from gateway.upstreams.faults import OutcomeUnknown
from gateway.upstreams.progress import Progress


@dataclass(slots=True)
class Cue:
    """A call that a step has made, and how to answer it whenever it reaches its server."""

    tool: Tool
    arguments: JsonObject
    answer: Answer | None
    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    # While this is not set, the answer is held back.
    due: asyncio.Event = field(default_factory=asyncio.Event)

    def matches(self, permit: Permit) -> bool:
        if (self.tool.spec.server, self.tool.remote_name) != (permit.server, permit.remote_name):
            return False
        # A message reaches its server in other words, and perhaps with others.
        return self.tool.spec.contact is not None or digest(self.arguments) == digest(permit.arguments)


class ScriptedServers:
    def __init__(self, store: Store, script: Mapping[str, Sequence[Answer]]) -> None:
        self.effects: list[JsonObject] = []
        self.cues: list[Cue] = []
        self.step = 0
        self._store = store
        self._script = script
        self._answered: Counter[str] = Counter()

    def follow(self, policy: Policy) -> None:
        """There is nothing to connect to."""

    async def close(self) -> None:
        """There is nothing to disconnect from."""

    async def send(self, policy: Policy, permit: Permit, progress: Progress | None) -> JsonObject:
        cue = next((cue for cue in reversed(self.cues) if cue.matches(permit)), None)
        name = cue.tool.name if cue else self._name_of(policy, permit)
        answer = (cue and cue.answer) or self._next_in_script(name)
        effect = {"step": self.step, "tool": name, "server": permit.server, "remote_name": permit.remote_name}
        effect |= {"args": permit.arguments, "seq": permit.seq}
        self.effects.append(effect)
        effect["log_length"] = (await self._store.read(read_head)).seq
        if cue:
            cue.arrived.set()
            await cue.due.wait()
        if answer.lost:
            raise OutcomeUnknown(f"Server {permit.server} did not answer")
        return error_result(answer.fails) if answer.fails is not None else _result(answer.returns)

    def _name_of(self, policy: Policy, permit: Permit) -> str:
        address = (permit.server, permit.remote_name)
        names = [name for name, tool in policy.tools.items() if (tool.spec.server, tool.remote_name) == address]
        return next((name for name in names if name in self._script), names[0] if names else permit.remote_name)

    def _next_in_script(self, name: str) -> Answer:
        answers = self._script.get(name, [Answer()])
        self._answered[name] += 1
        return answers[min(self._answered[name], len(answers)) - 1]


def _result(value: Json) -> JsonObject:
    if isinstance(value, str):
        return {"content": [text_part(value)]}
    value = {} if value is None else value
    return {"content": [text_part(dump(value))]} | ({"structuredContent": value} if isinstance(value, dict) else {})
