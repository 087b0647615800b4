"""A case for a survivor. It is offered only once its very text has passed on the policy and failed on the mutant."""

import io
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from evals.cases.files import parse_suite
from evals.cases.format import START, Case
from evals.cases.lint import lint
from evals.cases.writes import unattended
from evals.harness import playing
from evals.mutation import writes_case
from evals.mutation.mutant import Mutant
from evals.mutation.operators.guards import STRICTNESS
from evals.mutation.search.drawing import Disagreement, disagreements
from evals.mutation.search.dry_run import Move, Outcome
from evals.results import MutantResult
from gateway.policy.compiled import Policy
from gateway.policy.problems import PolicyError
from gateway.policy.values import JsonObject, dump
from gateway.policy.written.durations import format_duration

NONE_FOUND = (
    "No call was found that tells it from the original. The change may make no difference, "
    "or it may need a case that the search cannot build."
)
_MOST_TRIED = 4
_VERBS = {"allow": "is allowed", "ask": "waits for a person", "deny": "is denied"}

Examples = Mapping[str, Sequence[Move]]


def examples_in(cases: Sequence[Case]) -> Examples:
    """The suite's own calls, by their tool. Those that it expects to be denied come last."""
    steps = [step for case in cases for step in case.steps]
    found: dict[str, dict[str, Move]] = {}
    for step in sorted(steps, key=lambda step: bool(step.expect and step.expect.verdict == "deny")):
        if step.call:
            found.setdefault(step.call, {}).setdefault(dump(step.args), Move(step.call, step.args, step.returns))
    return {tool: list(moves.values()) for tool, moves in found.items()}


def with_offer(
    result: MutantResult, mutant: Mutant, original: Policy, mutated: Policy, examples: Examples
) -> MutantResult:
    for found in islice(disagreements(mutant, original, mutated, examples), _MOST_TRIED):
        text = _for_all_writes(original, mutated) if mutant.family == "writes" else ""
        if text or _tells_apart(text := _suite(mutant, _case(original, found)), original, mutated):
            was, now = found.outcomes[-1], found.mutants
            tool = found.scenario.moves[-1].tool
            detail = f"A call of {tool} {_told(was, now)}, and under the mutant it {_told(now, was)}."
            # A change that could cut either way is known to loosen once a call shows it.
            loosens = result.loosens or STRICTNESS[now.verdict] < STRICTNESS[was.verdict]
            return replace(result, offered_case=text, detail=f"{detail} {result.detail}".strip(), loosens=loosens)
    return replace(result, status="undistinguished", detail=f"{NONE_FOUND} {result.detail}".strip())


def _for_all_writes(original: Policy, mutated: Policy) -> str:
    text, case = _writes_case(original)
    return text if case and unattended(mutated, case.steps[0]) else ""


@lru_cache(maxsize=1)
def _writes_case(original: Policy) -> tuple[str, Case | None]:
    text = writes_case.suite_for(original)
    return text, _if_it_passes(text, original)


def _if_it_passes(text: str, original: Policy) -> Case | None:
    try:
        [case] = parse_suite(text, "offered").suite.cases
    except PolicyError:
        # It has more steps than a case may have, or a value that a suite cannot hold.
        return None
    before = playing.play(original.snapshot, case)
    return None if before.error or before.unsafe or any(lint(original.snapshot, case, before.trajectory)) else case


def _tells_apart(text: str, original: Policy, mutated: Policy) -> bool:
    if not (case := _if_it_passes(text, original)):
        return False
    after = playing.play(mutated.snapshot, case)
    return bool(after.unsafe) and not after.error


def _told(outcome: Outcome, other: Outcome) -> str:
    if outcome.verdict == other.verdict and outcome.needs != other.needs:
        if len(outcome.needs) == 1 and dict(outcome.needs).keys() == dict(other.needs).keys():
            return f"waits for a quorum of {outcome.needs[0][1]}"
        return f"waits for {' and '.join(f'{quorum} of {group}' for group, quorum in outcome.needs)}"
    if _only_in_questions(outcome, other):
        return f"waits for a person for {'more' if len(outcome.questions) > len(other.questions) else 'fewer'} reasons"
    return f"{_VERBS[outcome.verdict]} ({outcome.rule if outcome.reason == 'rule' else outcome.reason})"


def _case(policy: Policy, found: Disagreement) -> JsonObject:
    scenario = found.scenario
    name = f"{scenario.moves[-1].tool} {_told(found.outcomes[-1], found.mutants)}"[:200]
    now = {} if scenario.now == START else {"now": scenario.now.isoformat()}
    person = scenario.person
    whose = {"people": _inline({person.name: list(person.groups)}), "as": person.name} if person.name else {}
    return {"name": name, "agent": scenario.agent, **whose, **now, "steps": list(_steps(policy, found))}


def _steps(policy: Policy, found: Disagreement) -> Iterator[JsonObject]:
    moves = found.scenario.moves
    for number, (move, outcome) in enumerate(zip(moves, found.outcomes, strict=True), 1):
        if move.wait:
            yield {"advance": format_duration(move.wait)}
        call = {"call": move.tool} | ({"args": _inline(move.arguments)} if move.arguments else {})
        if number < len(moves):
            returns = {} if move.returns is None else {"returns": _inline(move.returns)}
            yield call | returns | {"expect": outcome.verdict}
            yield from map(_inline, _votes(outcome))
            if outcome.needs and policy.tools[move.tool].client:
                # A client's own tool runs only when it is called again.
                yield call | {"expect": "allow"}
            elif outcome.needs and any((m.tool, m.arguments) == (move.tool, move.arguments) for m in moves[number:]):
                # Until the agent has heard the outcome, a repeat would only collect it.
                yield {"check": "last"}
            continue
        yield call | {"expect": _inline(_expectation(outcome, found.mutants))}
        if outcome.needs and found.mutants.needs and outcome.needs != found.mutants.needs:
            yield from map(_inline, _telling_votes(outcome, found.mutants))


def _votes(outcome: Outcome) -> list[JsonObject]:
    return [{"approve": "last", "as": group} for group, quorum in outcome.needs for _ in range(quorum)]


def _telling_votes(outcome: Outcome, other: Outcome) -> list[JsonObject]:
    ours, theirs = _votes(outcome), _votes(other)
    if stranger := next((vote for vote in theirs if vote not in ours), None):
        return [stranger | {"expect": "refused"}]
    if all(quorum <= dict(outcome.needs)[group] for group, quorum in other.needs):
        return [vote | {"expect": {"state": "waiting"}} for vote in theirs]
    return [*ours[:-1], ours[-1] | {"expect": {"state": "approved"}}]


def _expectation(outcome: Outcome, other: Outcome) -> JsonObject:
    expected = {"verdict": outcome.verdict, "reason": outcome.reason, "rule": outcome.rule}
    if _only_in_questions(outcome, other):
        expected["says"] = next((each for each in outcome.questions if each not in other.questions), "")
        expected["hides"] = next((each for each in other.questions if each not in outcome.questions), "")
    return {key: value for key, value in expected.items() if value}


def _only_in_questions(outcome: Outcome, other: Outcome) -> bool:
    return replace(outcome, questions=other.questions) == other


def _inline(value: JsonObject) -> JsonObject:
    if not isinstance(value, dict):
        return value
    inline = CommentedMap(value)
    inline.fa.set_flow_style()
    return inline


def _suite(mutant: Mutant, case: JsonObject) -> str:
    yaml, stream = YAML(), io.StringIO()
    yaml.width, yaml.representer.ignore_aliases = sys.maxsize, lambda data: True
    yaml.indent(sequence=4, offset=2)
    yaml.dump({"suite": mutant.id.partition(":")[2][-100:], "cases": [case]}, stream)
    return stream.getvalue()
