"""What a send would have left behind under the draft: charges, labels, observations and remembered values."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from evals.replay.masked import Trail, masked_trails, needs_masked
from evals.replay.past import Observation, Past, PastRun
from evals.replay.records import Record
from evals.replay.report import Doubt
from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import EvaluationError, Expression
from gateway.policy.compiled import Policy
from gateway.policy.controls import contact
from gateway.policy.controls.messages import BareAskError
from gateway.policy.decide import outgoing_arguments
from gateway.policy.decisions import Allow, Charge
from gateway.policy.history import Earlier
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject, digest, flaw, value_of
from gateway.runtime.sending.pending import Status
from gateway.runtime.state.effects import MOST_REMEMBERED


@dataclass(frozen=True, slots=True)
class _Flight:
    run: PastRun
    allowed: Allow
    observation: Observation


class Sends:
    def __init__(self, policy: Policy, past: Past) -> None:
        self._policy, self._past = policy, past
        self._flights: dict[int, _Flight] = {}

    def accept(self, run: PastRun, allowed: Allow, now: datetime) -> None:
        self._past.charge(allowed.charges, now)
        run.labels.update(allowed.tool.spec.labels)

    def send(self, run: PastRun, allowed: Allow, now: datetime, seq: int | None) -> None:
        """`seq` is the entry by which it was really sent, if it was."""
        self.accept(run, allowed, now)
        watchers = self._policy.guards[allowed.tool.name].watchers
        if not (watchers or allowed.tool.remember):
            return
        flight = _Flight(run, allowed, Observation(Earlier(started_at=now)))
        for key in filter(None, (watcher.key_of_earlier(allowed.arguments) for watcher in watchers)):
            run.observations[key] = flight.observation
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
        elif not flaw(result := value_of(stored), depth=128):
            evidence = {"args": flight.allowed.arguments, "result": result}
            observation.earlier = replace(observation.earlier, evidence=evidence)
            observation.masked = frozenset(masked_trails(result))
            self._remember(flight, outcome, result, observation.masked)

    def _remember(self, flight: _Flight, outcome: Record, result: Json, masked: frozenset[Trail]) -> None:
        run, tool = flight.run, flight.allowed.tool
        if not tool.remember:
            return
        facts = self._past.facts(run, outcome.at)
        bindings = bindings_for(self._policy, outcome["agent"], tool, flight.allowed.arguments, facts)
        for name, expression in tool.remember.items():
            if needs_masked(expression.source, masked):
                run.seen_doubts[name] = Doubt.RESULT_MASKED
                continue
            with suppress(EvaluationError):
                value, seen = expression.value(bindings.plus(result=result)), run.seen.setdefault(name, {})
                seen |= {digest(each): each for each in (value if isinstance(value, list) else [value])}
                if len(seen) > MOST_REMEMBERED:
                    run.seen[name] = dict(list(seen.items())[-MOST_REMEMBERED:])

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
