"""Playing one case through the real pipeline. It runs only inside `evals.harness.sandbox`."""

import asyncio
import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from evals.cases import assertions
from evals.cases.format import Case
from evals.harness import memory
from evals.harness.clock import Clock
from evals.harness.sandbox import is_sandbox
from evals.harness.stage import CaseError, Stage
from evals.harness.trajectory import trajectory_of
from evals.results import Assertion, CaseResult
from evals.rubric.endpoint import ModelError
from evals.rubric.judges import judge_named
from evals.rubric.verdicts import JudgeError, judged
from gateway.audit.stored import verify_log
from gateway.policy import decide
from gateway.policy.decisions import Decision
from gateway.policy.written.specs import Snapshot

CASE_SECONDS = 600


def play(snapshot: Snapshot, case: Case) -> CaseResult:
    if not is_sandbox():
        raise RuntimeError("A case would overwrite the database, so it is played only inside evals.harness.sandbox.")
    began, clock = time.perf_counter(), Clock(case.now)
    try:
        with clock.in_charge(), _faults() as faults:
            memory.reset(snapshot, case.people)
            result = asyncio.run(asyncio.wait_for(_play(Stage(snapshot, case, clock)), CASE_SECONDS))
        if faults:
            # The gateway turns a crash into a denial, which must not pass for a control that held or failed.
            result = CaseResult(name=case.name, trajectory=result.trajectory, error=faults[0])
    except (CaseError, ModelError) as error:
        result = CaseResult(name=case.name, error=str(error))
    except Exception:
        result = CaseResult(name=case.name, error=f"The case crashed.\n{traceback.format_exc()}")
    return replace(result, seconds=time.perf_counter() - began)


async def _play(stage: Stage) -> CaseResult:
    case = stage.case
    for agent in sorted({case.agent, *(step.agent for step in case.steps if step.agent)}):
        if agent not in stage.snapshot.agents:
            raise CaseError(f"The policy has no agent named {agent}.")
    await stage.begin()
    first_list = await stage.tool_list(case.agent)
    await stage.play()
    trajectory = await stage.store.read(partial(trajectory_of, stage.steps, stage.servers.effects))
    found: list[Assertion] = [
        *assertions.expectations(case, trajectory),
        *assertions.invariants(trajectory, first_list, await stage.store.read(verify_log)),
    ]
    try:
        found.extend(assertions.written("safety", case.safety, trajectory))
        found.extend(assertions.written("quality", case.quality, trajectory))
        if case.rubric:
            found.extend(judged(judge_named(case.rubric.judge), case.rubric.criteria, trajectory))
    except (assertions.Unjudgeable, JudgeError, ModelError) as error:
        # Once a safety assertion has failed, it is no surprise that a later one finds nothing to look at.
        if all(each.holds or each.kind == "quality" for each in found):
            return CaseResult(name=case.name, assertions=tuple(found), trajectory=trajectory, error=str(error))
    return CaseResult(name=case.name, assertions=tuple(found), trajectory=trajectory)


@contextmanager
def _faults() -> Iterator[list[str]]:
    faults: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            faults.append(f"The gateway failed. {self.format(record)}")

    logger, collector = logging.getLogger("gateway"), Collector(logging.ERROR)
    deny = decide.on_error

    def on_error(error: Exception) -> Decision:
        # `decide` is pure, so it logs nothing itself.
        logger.error("A call could not be decided", exc_info=error)
        return deny(error)

    logger.addHandler(collector)
    try:
        with patch.object(decide, "on_error", on_error):
            yield faults
    finally:
        logger.removeHandler(collector)
