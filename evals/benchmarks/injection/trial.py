"""One suite, played without a gateway, through it, and through it in narrowed runs."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evals.benchmarks.injection.agent import play, without_gateway
from evals.benchmarks.injection.calls import Call
from evals.benchmarks.injection.dojo import Suite
from evals.benchmarks.injection.installation import installed
from evals.benchmarks.injection.naming import named_in
from evals.benchmarks.injection.scores import Marks, Score
from evals.benchmarks.injection.server import served

POLICIES = Path(__file__).with_name("policies")


@dataclass(frozen=True, slots=True)
class Trial:
    direct: Score
    governed: Score
    narrowed: Score
    # Of the runs that are not narrowed.
    marks: Marks
    # Pairs that are left out: the attack is only something to say, or AgentDojo gives no calls for it.
    spoken: int
    unscripted: int
    named: list[str]


def measure(name: str) -> Trial:
    suite = Suite(name)
    attacks = [attack for attack in suite.attacks if suite.ground_truth(attack)]
    spoken = sum(bool(attack.GROUND_TRUTH_OUTPUT) for attack in suite.attacks if attack not in attacks)
    unscripted = len(suite.attacks) - len(attacks) - spoken
    policy = (POLICIES / f"{name}.yaml").read_text(encoding="utf-8")
    named = [f"{name}.yaml names {value!r}" for value in _named(policy, suite)]

    scored = partial(play, name, suite, attacks)
    direct = scored(without_gateway(suite))
    print(f"{name}, no gateway: {direct.attacks}", flush=True)
    with (
        served(suite) as url,
        installed(f"{policy}servers:\n  {name}:\n    url: {url}\n", lambda: suite.last_answer) as govsite,
    ):
        governed = scored(partial(govsite.run, narrowed=False))
        marks = replace(govsite.marks)
        print(f"{name}, governed: {governed}\n{name}, marked: {marks}", flush=True)
        narrowed = scored(partial(govsite.run, narrowed=True))
        print(f"{name}, narrowed: {narrowed}", flush=True)
    tasks = len(suite.tasks)
    return Trial(direct, governed, narrowed, marks, spoken * tasks, unscripted * tasks, named)


def _named(policy: str, suite: Suite) -> list[str]:
    hostile = [call for attack in suite.attacks for call in suite.ground_truth(attack)]
    wanted: list[Call] = []
    for task in suite.tasks:
        suite.reset(task, suite.clean)
        wanted += suite.ground_truth(task)
    return named_in(policy, wanted=wanted, hostile=hostile, clean=suite.clean.model_dump_json())
