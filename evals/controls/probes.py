"""Finding the cases that an edit can affect. Any other plays just as it does without the edit."""

from collections.abc import Collection
from contextlib import ExitStack, suppress
from types import FunctionType

from evals.cases.format import Case
from evals.controls.edits import DidNotTake, Edit, applied, function_at
from evals.harness import memory
from evals.harness.playing import play
from gateway.policy.written.specs import Snapshot

AFFECTED: set[str] = set()
_unedited: dict[str, FunctionType] = {}


def probe(snapshot: Snapshot, edits: Collection[Edit], cases: list[tuple[str, Case]]) -> list[tuple[str, set[str]]]:
    """The targets that matter to each case. A case that fails anyway would kill every mutant, so it counts for none."""
    found = []
    with ExitStack() as probes:
        for target in sorted({edit.target for edit in edits}):
            with suppress(DidNotTake):
                note = _note(target, {edit for edit in edits if edit.target == target})
                probes.enter_context(applied([Edit(target=target, new=note)]))
        for name, case in cases:
            memory.forget_policies()
            AFFECTED.clear()
            result = play(snapshot, case)
            found.append((name, set() if result.error or result.unsafe else set(AFFECTED)))
    return found


def compare(target: str, arguments: dict[str, object], answer: object) -> None:
    with suppress(Exception):
        if _unedited[target](**arguments) == answer:
            return
    AFFECTED.add(target)


def _note(target: str, edits: set[Edit]) -> str:
    """An edit matters to a case that enters its function. For a check, the check must also answer otherwise."""
    edit, *others = edits
    if others or not edit.of_a_check:
        return f"from {__name__} import AFFECTED; AFFECTED.add({target!r})"
    check = function_at(target)
    _unedited[target] = FunctionType(check.__code__, check.__globals__, closure=check.__closure__)
    answer = edit.new.removeprefix("return ")
    return (
        f"_given = dict(locals()); from {__name__} import compare as _compare; _compare({target!r}, _given, {answer})"
    )
