"""Saving the cases that mutation testing offers, as one new suite in a folder. No file is ever changed."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from django.conf import settings

from evals import gate
from evals.cases.files import SuiteFile, parse_suite, suites_in
from evals.cases.format import Case
from evals.harness.sandbox import sandbox
from evals.mutation import run_policy_mutants, writes_case
from evals.results import MutantResult
from evals.subjects import Subject
from gateway.policy.compiled import compile_policy
from gateway.policy.values import dump
from gateway.policy.written.specs import Snapshot
from gateway.refusals import Refused

# The search starts from the calls of the cases, so a new case can lead it to a mutant that it had given up on.
_MOST_ROUNDS = 4
_HEADING = "# Each case records what the policy did when it was added. Check that this is what you mean.\n"


@dataclass(frozen=True, slots=True)
class Added:
    # It is written only if there are cases.
    path: Path
    cases: list[Case]
    # The mutants that are still not killed.
    left: list[MutantResult]


def add_cases(
    folder: Path, subject: Subject, *, only: Collection[str] = (), progress: gate.Progress = gate.unwatched
) -> Added:
    """The folder need not exist. Raises `Refused` or `PolicyError` for bad input, and then writes nothing."""
    if folder.exists() and not folder.is_dir():
        raise Refused(f"{folder} is no folder. The cases go into a file of their own, so name a folder of suites.")
    suites, snapshot = suites_in(folder), subject.judged
    policy = compile_policy(snapshot, also_forbidden=settings.GOVSITE_FORBIDDEN_SCOPES)
    if not policy.agents:
        raise Refused("The policy has no agent that is switched on, so no case can be played.")
    gate.refuse_namesakes(suites)
    draft = _Draft(_free_path(folder, suites))
    with sandbox() as pool:
        _refuse_failing(pool, snapshot, suites)
        results = run_policy_mutants(pool, snapshot, suites, partial(progress, "Policy mutants"), only=only)
        if not (suites or only or any(result.offered_case for result in results)):
            draft.take(writes_case.suite_for(policy))
        for _ in range(_MOST_ROUNDS):
            if not sum(draft.take(result.offered_case) for result in results if result.offered_case):
                break
            # In the order in which the gate will load them, so that its search finds no more than this one.
            together = sorted([*suites, draft.parsed()], key=lambda file: Path(file.path))
            unkilled = {result.id for result in results if result.status != "killed"}
            results = run_policy_mutants(pool, snapshot, together, lambda done, total: None, among=unkilled)
    if draft.cases:
        draft.save()
    return Added(draft.path, draft.cases, [result for result in results if result.status != "killed"])


def _refuse_failing(pool: Executor, snapshot: Snapshot, suites: Sequence[SuiteFile]) -> None:
    """A case that fails may have caught a bad change, which new cases would then vouch for."""
    for suite in gate.play_suites(pool, snapshot, gate.repeatable(suites), lambda done, total: None):
        if case := next((case for case in suite.cases if case.status != "passed"), None):
            raise Refused(
                f"{suite.file}, line {case.line}: The case {case.name!r} does not pass, so nothing was added. "
                "`govsite evals` says why."
            )


def _free_path(folder: Path, suites: Sequence[SuiteFile]) -> Path:
    taken = {file.suite.suite for file in suites}
    paths = (folder / f"{name}.yaml" for name in _numbered("offered", "{}-{}") if name not in taken)
    return next(path for path in paths if not (path.exists() or path.is_symlink()))


def _numbered(name: str, form: str) -> Iterator[str]:
    yield name
    yield from (form.format(name, number) for number in count(2))


class _Draft:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.cases: list[Case] = []
        self._seen: set[str] = set()
        # By the name that each has in the file.
        self._texts: dict[str, str] = {}

    def take(self, offered: str) -> bool:
        """Whether its case is a new one."""
        # An offered suite has one case, whose first line is its name.
        body = offered.partition("\ncases:\n")[2].partition("\n")[2]
        if body in self._seen:
            return False
        self._seen.add(body)
        self.cases.append(case := parse_suite(offered, "offered").suite.cases[0])
        name = next(name for name in _numbered(case.name[:190], "{}, {}") if name not in self._texts)
        self._texts[name] = f"  - name: {dump(name)}\n{body}"
        return True

    @property
    def text(self) -> str:
        return f"{_HEADING}suite: {self.path.stem}\ncases:\n{''.join(self._texts.values())}"

    def parsed(self) -> SuiteFile:
        return parse_suite(self.text, str(self.path))

    def save(self) -> None:
        data = self.text.encode()
        if len(data) > settings.GOVSITE_MAX_POLICY_BYTES:
            raise Refused("The cases are over GOVSITE_MAX_POLICY_BYTES. Add one kind at a time, with --only.")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("xb") as stream:
                stream.write(data)
        except OSError as error:
            raise Refused(f"Cannot write {self.path}: {error.strerror}.") from None
