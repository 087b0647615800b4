"""Keeping the effects that each send would have had under the draft, and noting those that cannot be known."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from evals.replay.masked import masked_trails, needs_masked
from evals.replay.past import Observation, Past, PastRun
from evals.replay.records import Record
from evals.replay.report import Doubt
from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import EvaluationError, Expression
from gateway.policy.compiled import Policy
from gateway.policy.controls import contact
from gateway.policy.controls.messages import BareAskError
from gateway.policy.controls.resources import resources_as_tools
from gateway.policy.decide import outgoing_arguments
from gateway.policy.decisions import Allow, Charge
from gateway.policy.effects import Success, effects_of, result_matters
from gateway.policy.history import Earlier
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject, value_of
from gateway.runtime.state.outcomes import Status


@dataclass(frozen=True, slots=True)
class _Flight:
    run: PastRun
    allowed: Allow
    observation: Observation


class Sends:
    def __init__(self, policy: Policy, past: Past) -> None:
        self._policy, self._past = policy, past
        self._flights: dict[int, _Flight] = {}

    def accept(self, run: PastRun, allowed: Allow, now: datetime) -> frozenset[str]:
        """Returns the keys under which it is observed once it is sent."""
        effects = effects_of(resources_as_tools(self._policy) if allowed.tool.method else self._policy, allowed)
        self._past.charge(effects.charges, now)
        run.labels.update(effects.labels)
        return effects.observed

    def send(self, run: PastRun, allowed: Allow, now: datetime, seq: int | None) -> None:
        """`seq` is the entry by which it was really sent, if it was."""
        observed = self.accept(run, allowed, now)
        if not result_matters(self._policy, allowed):
            return
        flight = _Flight(run, allowed, Observation(Earlier(started_at=now)))
        run.observations |= dict.fromkeys(observed, flight.observation)
        if allowed.tool.client:
            # Whatever its client reported, the gateway saw no outcome.
            return
        if seq is None:
            _lose(flight, Doubt.NEVER_RAN)
        else:
            self._flights[seq] = flight

    def assume(self, run: PastRun, tool: Tool, record: Record, arguments: JsonObject | None, *, charged: bool) -> None:
        """A call that was allowed and cannot be judged is taken to have gone as it did."""
        charges = []
        if tool.spec.contact:
            if person := arguments and contact.person_of(self._policy.people, tool.spec.contact, arguments):
                charges.append(contact.interruption(person))
            else:
                self._past.uncosted[""] = record.at
        with suppress(BareAskError):
            arguments = arguments and outgoing_arguments(tool, arguments)
        charges.extend([] if charged else self._charges(run, tool, record, arguments))
        allowed = Allow(tool, arguments or {}, record["reason"], charges=tuple(charges))
        if arguments is not None:
            self.send(run, allowed, record.at, None if record["bundle"] else record["seq"])
            return
        self.accept(run, allowed, record.at)
        if tool.client:
            return
        run.unmatched |= {watcher.name: record.at for watcher in self._policy.guards[tool.name].watchers}
        run.seen_doubts |= dict.fromkeys(tool.remember, Doubt.EARLIER_ARGUMENTS)

    def settle(self, outcome: Record) -> None:
        if (flight := self._flights.pop(outcome["call"], None)) is None:
            return
        observation = flight.observation
        observation.earlier = replace(observation.earlier, finished_at=outcome.at)
        if outcome["status"] != Status.DONE:
            return
        if (stored := outcome.payload()) is None:
            _lose(flight, Doubt.RESULT_ERASED)
        elif stored.get("isError"):
            # It succeeded, so this is the notice that stands for a result which could not be masked.
            _lose(flight, Doubt.RESULT_MASKED)
        else:
            self._learn(flight, outcome, value_of(stored))

    def _learn(self, flight: _Flight, outcome: Record, result: Json) -> None:
        run, observation = flight.run, flight.observation
        success = Success(agent=outcome["agent"], facts=self._past.facts(run, outcome.at), result=result)
        effects = effects_of(self._policy, flight.allowed, success)
        if effects.evidence is None:
            return
        observation.earlier = replace(observation.earlier, evidence=effects.evidence)
        observation.masked = frozenset(masked_trails(result))
        for name, expression in flight.allowed.tool.remember.items():
            if needs_masked(expression.source, observation.masked):
                run.seen_doubts[name] = Doubt.RESULT_MASKED
            elif name in effects.seen:
                run.seen[name] = effects.seen[name]

    def _charges(self, run: PastRun, tool: Tool, record: Record, arguments: JsonObject | None) -> list[Charge]:
        agent, facts, charges = record["agent"], self._past.facts(run, record.at), []
        bindings = bindings_for(self._policy, agent, tool, arguments or {}, facts)
        for budget in self._policy.guards[tool.name].budgets:
            if not budget.spec.covers_agent(agent):
                continue
            if arguments is None and any(
                "args" in Expression(s).variables for s in (budget.spec.per, budget.spec.cost)
            ):
                self._past.uncosted[budget.name] = record.at
                continue
            with suppress(EvaluationError):
                charges.append(budget.charge(agent, bindings, facts))
        return [each for each in charges if isinstance(each, Charge)]


def _lose(flight: _Flight, doubt: Doubt) -> None:
    flight.observation.doubt = doubt
    flight.run.seen_doubts |= dict.fromkeys(flight.allowed.tool.remember, doubt)
