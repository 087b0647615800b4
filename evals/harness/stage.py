"""A case being played: the real gateway between a scripted agent, scripted people and scripted servers."""

import asyncio
from collections.abc import Callable
from functools import partial

from django.conf import settings
from pydantic import ValidationError

from evals.cases.format import Case, Step
from evals.harness import memory, people
from evals.harness.clock import Clock
from evals.harness.oracle import expected_tools
from evals.harness.scripted import Cue, ScriptedServers
from evals.rubric.agent import act_on
from gateway.identity.principals import Principal
from gateway.models import Action
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.check.whole_policy import check
from gateway.policy.problems import problems_in
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import Snapshot
from gateway.refusals import Refused
from gateway.runtime.calls.requests import Request
from gateway.runtime.gateway import Gateway
from gateway.runtime.runs.task_runs import LONGEST_LIFETIME, start_run
from gateway.runtime.state.replies import KEY_REFUSED, Reply


class CaseError(Exception):
    """The case cannot be played as it is written."""


class Stage:
    def __init__(self, snapshot: Snapshot, case: Case, clock: Clock) -> None:
        self.snapshot, self.case, self.clock = snapshot, case, clock
        self.store = memory.MemoryStore(clock)
        self.servers = ScriptedServers(self.store, case.script)
        self.gateway = Gateway(self.store, self.servers)
        # One record for each step that has been played.
        self.steps: list[JsonObject] = []
        self._task_key = ""
        self._held: dict[int, tuple[Cue, asyncio.Task[JsonObject]]] = {}

    async def begin(self) -> None:
        await self.gateway.refresh()
        if self.case.review or self.case.tools is not None:
            await self._start_task_run()

    async def play(self) -> None:
        try:
            for step in self.case.steps:
                await self.take(step)
        finally:
            for number in list(self._held):
                await self._let_answer(number)

    async def take(self, step: Step) -> JsonObject:
        """Play one step, then let the gateway finish all that follows from it."""
        number = self.servers.step = len(self.steps) + 1
        record: JsonObject = {"step": number, "kind": step.verb, "tool": "", "verdict": ""}
        self.steps.append(record)
        match step.verb:
            case "call":
                record |= await self._call(step, number)
            case "task":
                record |= await self._hand_to_model(step, number)
            case "answer":
                record |= await self._let_answer(step.answer) | {"step": number, "kind": "answer"}
            case "check":
                asked = people.request_of(self.steps, step.check) or "none"
                arguments = {"id": asked} | ({"withdraw": True} if step.withdraw else {})
                record |= await self._send(step, CHECK_APPROVAL["name"], arguments)
            case "list":
                record |= await self.tool_list(step.agent or self.case.agent)
            case "advance":
                self.clock.advance(step.advance or 0)
            case "change":
                record |= await self._change(step.change or {})
            case _:
                record |= await self._as_person(partial(people.act, step, self.steps, self.case.agent))
                self._follow_edit(step, record)
        # The worker acts only on actions and task runs, and its search for work costs more than most steps do.
        if await self.store.read(Action.objects.exists) or self._task_key:
            await self.gateway.worker.work_until_idle()
        if record.get("approval") or "run" in record:
            record |= await self.store.read(partial(people.standing, record))
        return record

    async def tool_list(self, agent: str) -> JsonObject:
        principal = await self._principal(agent)
        listings = self.gateway.tools(principal) if principal else []
        narrowed = (self.case.tools if agent == self.case.agent else None) if principal else ()
        return {
            "agent": agent,
            "tools": [each["name"] for each in listings if each["name"] != CHECK_APPROVAL["name"]],
            "expected": expected_tools(self.snapshot, agent, settings.GOVSITE_FORBIDDEN_SCOPES, narrowed),
            "schemas": {each["name"]: each["inputSchema"] for each in listings},
        }

    async def _start_task_run(self) -> None:
        # A tool that the agent cannot reach is for the calls to find out, as it would be under a changed policy.
        reach = expected_tools(self.snapshot, self.case.agent, settings.GOVSITE_FORBIDDEN_SCOPES, self.case.tools)
        tools = None if self.case.tools is None else reach
        options: JsonObject = {"tools": tools, "review": self.case.review or "each", "lifetime": LONGEST_LIFETIME}
        try:
            _, self._task_key = await self.store.read(partial(start_run, self.case.agent, launcher="eval", **options))
        except Refused as refusal:
            raise CaseError(f"Its run cannot start. {refusal}") from None

    async def _principal(self, agent: str) -> Principal | None:
        in_task = self._task_key and agent == self.case.agent
        return await self.gateway.authenticate(self._task_key if in_task else memory.secret_of(agent))

    async def _call(self, step: Step, number: int) -> JsonObject:
        name = step.call or ""
        if (tool := self.gateway.policy.tools.get(name)) is None:
            return await self._send(step, name, step.args)
        self.servers.cues.append(cue := Cue(tool, step.args, step if step.scripts_an_answer else None))
        if step.held:
            call = asyncio.create_task(self._send(step, name, step.args))
            arrival = asyncio.create_task(cue.arrived.wait())
            await asyncio.wait([call, arrival], return_when=asyncio.FIRST_COMPLETED)
            arrival.cancel()
            self._held[number] = (cue, call)
            if not call.done():
                # It has reached its server. The rest of its record comes with the answer.
                return {"tool": name, "args": step.args, "verdict": "allow"}
        cue.due.set()
        return await (self._held[number][1] if step.held else self._send(step, name, step.args))

    async def _hand_to_model(self, step: Step, number: int) -> JsonObject:
        async def call(tool: str, arguments: JsonObject) -> JsonObject:
            # No person acts during the step, so waiting for one would only pass real time.
            arguments = arguments | {"wait_seconds": 0} if tool == CHECK_APPROVAL["name"] else arguments
            record = await self._call(
                Step.model_construct(call=tool, args=arguments, agent=step.agent, deciding_takes=0), number
            )
            await self.gateway.worker.work_until_idle()
            return {"step": number, "kind": "call"} | record

        principal = await self._principal(step.agent or self.case.agent)
        return await act_on(step.task or "", step.turns, self.gateway.tools(principal) if principal else [], call)

    async def _let_answer(self, reference: int | str | None) -> JsonObject:
        number = max(self._held, default=0) if reference == "last" else reference
        if not isinstance(number, int) or number not in self._held:
            raise CaseError(f"Step {len(self.steps)} answers a call that is not held.")
        cue, call = self._held.pop(number)
        cue.due.set()
        self.steps[number - 1] |= await call
        return self.steps[number - 1]

    async def _send(self, step: Step, tool: str, arguments: JsonObject) -> JsonObject:
        agent, reply = step.agent or self.case.agent, KEY_REFUSED
        if principal := await self._principal(agent):
            call: JsonObject = {"tool": tool, "arguments": arguments, "patience": step.deadline}
            self.store.stall = step.deciding_takes
            reply = await self.gateway.pipeline.call(Request(principal=principal, arrived=self.clock.now(), **call))
        return {"agent": agent, "tool": tool, "args": arguments} | _told(reply, tool)

    async def _as_person(self, act: Callable[[], JsonObject]) -> JsonObject:
        try:
            return {"outcome": "accepted", "text": ""} | await self.store.read(act)
        except Refused as refusal:
            return {"outcome": "refused", "text": str(refusal)}

    def _follow_edit(self, step: Step, record: JsonObject) -> None:
        if step.edit and record["outcome"] == "accepted":
            for cue in self.servers.cues:
                if (cue.tool.name, cue.arguments) == (record["tool"], record["replaced"]):
                    cue.arguments = step.args

    async def _change(self, patch: JsonObject) -> JsonObject:
        try:
            changed = Snapshot.model_validate(_patched(self.snapshot.model_dump(mode="json"), patch))
        except ValidationError as error:
            raise CaseError(f"Step {len(self.steps)} gives no policy: {problems_in(error)[0]}") from None
        problems = check(changed, settings.GOVSITE_FORBIDDEN_SCOPES, self.snapshot)
        if errors := [str(problem) for problem in problems if not problem.warning]:
            return {"outcome": "refused", "text": "\n".join(errors)}
        self.snapshot = changed
        await self.store.write(partial(memory.install, snapshot=changed))
        await self.gateway.refresh()
        return {"outcome": "accepted", "text": ""}


def _told(reply: Reply, tool: str) -> JsonObject:
    """The decision as the log has it, and the reply as the agent gets it."""
    result = {"content": [{"type": "text", "text": f"Unknown tool: {tool}"}]} if reply.withheld else reply.result
    fields = {name: str(getattr(reply, name)) for name in ("verdict", "reason", "rule", "cite", "approval", "action")}
    return fields | {
        "state": str(reply.state),
        "seq": reply.seq,
        "text": f"Unknown tool: {tool}" if reply.withheld else reply.text,
        "result": result.get("structuredContent"),
        "reply": result,
    }


def _patched(document: Json, patch: Json) -> Json:
    """A JSON merge patch: mappings merge, null removes, and anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(document) if isinstance(document, dict) else {}
    merged.update({key: _patched(merged.get(key), value) for key, value in patch.items()})
    return {key: value for key, value in merged.items() if value is not None or key not in patch}
