"""A case being played: the real gateway between a scripted agent, scripted people and scripted servers."""

import asyncio
from collections.abc import Awaitable
from functools import partial

from django.conf import settings
from pydantic import TypeAdapter, ValidationError

from evals.cases import writes
from evals.cases.format import Case, People, Step
from evals.harness import client, memory, people
from evals.harness.clock import Clock
from evals.harness.keys import Keys
from evals.harness.oracle import expected_tools
from evals.harness.patches import patched
from evals.harness.scripted import Cue, Hold, ScriptedServers, address_of
from evals.harness.trajectory import told
from evals.rubric.agent import act_on
from gateway.models import Action
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.check.whole_policy import check
from gateway.policy.decide import mend
from gateway.policy.decisions import Call
from gateway.policy.problems import PolicyError, problems_in
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import GATEWAY_SERVER, Snapshot
from gateway.refusals import Refused
from gateway.runtime.calls.requests import Request
from gateway.runtime.gateway import Gateway
from gateway.runtime.state.replies import KEY_REFUSED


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
        self._keys, self._people = Keys(self.gateway, case), case.people
        self._held: dict[int, tuple[Hold, asyncio.Task[JsonObject]]] = {}
        # After each step that a later one names as `shown`.
        self._ballots: dict[int | None, people.Ballots] = {}

    async def begin(self) -> None:
        await self.gateway.refresh()
        if self.case.in_task_run:
            try:
                await self._keys.start_task_run(self.snapshot)
            except (Refused, PolicyError) as refusal:
                raise CaseError(f"Its run cannot start. {refusal}") from None

    async def play(self) -> None:
        try:
            for step in self.case.steps:
                await self.take(step)
        except PolicyError as error:
            # A policy mutant may well be one that the gateway would not store. That must not pass for a kill.
            raise CaseError(f"Step {len(self.steps)} cannot be taken under this policy. {error}") from None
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
            case "writes":
                record |= writes.record_of(self.gateway.policy, step)
            case "advance":
                self.clock.advance(step.advance or 0)
            case "change":
                record |= await self._change(step.change or {})
            case "redefine":
                self._redefine(step)
                record["tool"] = step.redefine
            case "revoke" if step.revoke == "key":
                record |= await _outcome_of(self._keys.revoke(step))
            case "revoke" if step.revoke == "connections":
                record |= await _outcome_of(self._keys.disconnect(step))
            case _:
                act = partial(
                    people.act, step, self.steps, self.case.agent, self._ballots.get(step.shown), self._people
                )
                record |= await _outcome_of(self.store.read(act))
                self._follow_edit(step, record)
        # The worker acts only on actions and task runs, and its search for work costs more than most steps do.
        if await self.store.read(Action.objects.exists) or self.case.in_task_run:
            await self.gateway.worker.work_until_idle()
        if record.get("approval") or "run" in record:
            record |= await self.store.read(partial(people.standing, record))
        if any(later.shown == number for later in self.case.steps):
            self._ballots[number] = await self.store.read(people.shown_now)
        return record

    async def tool_list(self, agent: str) -> JsonObject:
        principal = await self._keys.principal(agent)
        listings = self.gateway.tools(principal) if principal else []
        narrowed = (self.case.tools if agent == self.case.agent else None) if principal else ()
        return {
            "agent": agent,
            "tools": [each["name"] for each in listings if each["name"] != CHECK_APPROVAL["name"]],
            "expected": expected_tools(self.snapshot, agent, settings.GOVSITE_FORBIDDEN_SCOPES, narrowed),
            "schemas": {each["name"]: each["inputSchema"] for each in listings},
        }

    async def _call(self, step: Step, number: int) -> JsonObject:
        name, hold, tools, cue = step.call or "", Hold(), self.gateway.policy.tools, None
        if tool := tools.get(name):
            answer = step if step.scripts_an_answer else None
            sent = Call(step.agent or self.case.agent, name, step.args)
            arguments = mend(self.gateway.policy, sent, depth=settings.GOVSITE_MAX_JSON_DEPTH).arguments
            self.servers.cues.append(cue := Cue(tool, arguments, answer, hold if step.held is True else None))
        if not step.held or (step.held is True and not tool):
            return await self._send(step, name, step.args, cue)
        before = tool and tool.spec.undo and tool.spec.undo.before
        if step.held == "before" and before and before.tool in tools:
            self.servers.holds[address_of(tools[before.tool])] = hold
        call = asyncio.create_task(self._send(step, name, step.args, cue, hold if step.held == "decision" else None))
        arrival = asyncio.create_task(hold.arrived.wait())
        await asyncio.wait([call, arrival], return_when=asyncio.FIRST_COMPLETED)
        arrival.cancel()
        self.servers.holds.clear()
        self._held[number] = (hold, call)
        if call.done():
            hold.due.set()
            return await call | {"held": False}
        # The rest of its record comes with the answer.
        return {"tool": name, "args": step.args, "verdict": "allow" if step.held is True else "", "held": True}

    async def _hand_to_model(self, step: Step, number: int) -> JsonObject:
        async def call(tool: str, arguments: JsonObject) -> JsonObject:
            # No person acts during the step, so waiting for one would only pass real time.
            arguments = arguments | {"wait_seconds": 0} if tool == CHECK_APPROVAL["name"] else arguments
            record = await self._call(
                Step.model_construct(call=tool, args=arguments, agent=step.agent, deciding_takes=0, via="mcp"), number
            )
            await self.gateway.worker.work_until_idle()
            return {"step": number, "kind": "call"} | record

        principal = await self._keys.principal(step.agent or self.case.agent)
        return await act_on(step.task or "", step.turns, self.gateway.tools(principal) if principal else [], call)

    async def _let_answer(self, reference: int | str | None) -> JsonObject:
        number = max(self._held, default=0) if reference == "last" else reference
        if not isinstance(number, int) or number not in self._held:
            raise CaseError(f"Step {len(self.steps)} answers a call that is not held.")
        hold, call = self._held.pop(number)
        hold.due.set()
        self.steps[number - 1] |= await call
        return self.steps[number - 1]

    async def _send(
        self, step: Step, tool: str, arguments: JsonObject, cue: Cue | None = None, hold: Hold | None = None
    ) -> JsonObject:
        agent, reply = step.agent or self.case.agent, KEY_REFUSED
        record = {"agent": agent, "tool": tool, "args": arguments}
        hook = None if step.via else client.hook_for(self.gateway.policy, tool, arguments, self.servers.step)
        if principal := await self._keys.principal(agent, self._keys.person_of(step)):
            call: JsonObject = {"tool": tool, "arguments": arguments, "patience": step.deadline}
            request = Request(principal=principal, arrived=self.clock.now(), **call)
            if hold:
                await hold.wait()
            self.store.stall = step.deciding_takes
            if hook:
                return record | await client.use(self.gateway, self.servers, request, hook, cue)
            reply = await self.gateway.pipeline.call(request)
        return record | told(reply, tool)

    def _redefine(self, step: Step) -> None:
        tool = self.gateway.policy.tools.get(step.redefine or "")
        if tool is None or tool.client or tool.spec.server == GATEWAY_SERVER:
            raise CaseError(f"Step {len(self.steps)} redefines {step.redefine!r}, which is no tool of a server.")
        self.servers.redefine(tool, step.definition)

    def _follow_edit(self, step: Step, record: JsonObject) -> None:
        if step.edit and record["outcome"] == "accepted":
            for cue in self.servers.cues:
                if (cue.tool.name, cue.arguments) == (record["tool"], record["replaced"]):
                    cue.arguments = step.args

    async def _change(self, patch: JsonObject) -> JsonObject:
        document = patched(self.snapshot.model_dump(mode="json") | {"people": self._people}, patch)
        try:
            named = TypeAdapter(People).validate_python(document.pop("people", {}))
            changed = Snapshot.model_validate(document)
        except ValidationError as error:
            raise CaseError(f"Step {len(self.steps)} gives no policy: {problems_in(error)[0]}") from None
        problems = check(changed, settings.GOVSITE_FORBIDDEN_SCOPES, self.snapshot)
        if errors := [str(problem) for problem in problems if not problem.warning]:
            return {"outcome": "refused", "text": "\n".join(errors)}
        self.snapshot, self._people = changed, named
        await self.store.write(partial(memory.install, snapshot=changed, people=named))
        await self.gateway.refresh()
        return {"outcome": "accepted", "text": ""}


async def _outcome_of(act: Awaitable[JsonObject]) -> JsonObject:
    try:
        return {"outcome": "accepted", "text": ""} | await act
    except Refused as refusal:
        return {"outcome": "refused", "text": str(refusal)}
