"""Finding the cases that an edit can affect. Any other plays just as it does without the edit."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from types import FunctionType

from evals.cases.format import Case
from evals.controls.edits import DidNotTake, Edit, applied, edited_copy, function_at
from evals.harness import memory
from evals.harness.playing import play
from gateway.policy.written.specs import Snapshot

_affected: set[Edit] = set()
# By target: the function as it is, and each edit of it, with an edited copy if it is a check.
_probed: dict[str, tuple[FunctionType, dict[Edit, FunctionType | None]]] = {}


def probe(snapshot: Snapshot, edits: Collection[Edit], cases: list[tuple[str, Case]]) -> list[tuple[str, set[Edit]]]:
    """The edits that matter to each case. A case that fails anyway would kill every mutant, so it counts for none."""
    found = []
    _probed.clear()
    for edit in edits:
        with suppress(DidNotTake):
            function = function_at(edit.target)
            unedited = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
            _probed.setdefault(edit.target, (unedited, {}))[1][edit] = edited_copy(edit) if edit.of_a_check else None
    with ExitStack() as probes:
        for target in sorted(_probed):
            with suppress(DidNotTake):
                note = f"_given = dict(locals()); from {__name__} import entered as _enter; _enter({target!r}, _given)"
                probes.enter_context(applied([Edit(target=target, new=note)]))
        for name, case in cases:
            memory.forget_policies()
            _affected.clear()
            result = play(snapshot, case)
            found.append((name, set() if result.error or result.unsafe else set(_affected)))
    return found


def entered(target: str, arguments: dict[str, object]) -> None:
    """An edit matters to a case that enters its function. For a check, the check must also answer otherwise."""
    unedited, edits = _probed[target]
    for edit, edited in edits.items():
        with suppress(Exception):
            if edit in _affected or (edited and _answer(edited, arguments) == _answer(unedited, arguments)):
                continue
        _affected.add(edit)


def _answer(check: FunctionType, arguments: dict[str, object]) -> object:
    answer = check(**arguments)
    return list(answer) if isinstance(answer, Iterator) else answer
