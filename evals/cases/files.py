"""Suites, read from their files. Every fault names its line."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from django.conf import settings
from pydantic import ValidationError

from evals.cases.format import Suite
from evals.results import TRAJECTORY
from gateway.policy.cel.expressions import Expression, ExpressionError
from gateway.policy.file.wording import problem_of
from gateway.policy.file.yaml_tree import Node, read_tree
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.values import flaw
from gateway.refusals import Refused
from gateway.registry.policy_files import read_text

SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True, slots=True)
class SuiteFile:
    path: str
    suite: Suite
    # The line of each case, by its name.
    lines: dict[str, int]


def load_suites(path: Path) -> list[SuiteFile]:
    """One file, or all the suites in a folder and below it. Raises `Refused` or `PolicyError`."""
    if not path.is_dir():
        return [parse_suite(_read(path), str(path))]
    if not (suites := suites_in(path)):
        raise Refused(
            f"{path} holds no suite, and an empty gate would pass anything. "
            "Add a .yaml file of cases, or have `govsite cases add` write one."
        )
    return suites


def suites_in(folder: Path) -> list[SuiteFile]:
    files = (file for file in sorted(folder.rglob("*")) if file.suffix.lower() in SUFFIXES and file.is_file())
    texts = {file: _read(file) for file in files}
    return [parse_suite(text, str(file)) for file, text in texts.items() if not _is_policy(text)]


def parse_suite(text: str, name: str) -> SuiteFile:
    try:
        tree, problems = read_tree(text, max_bytes=settings.GOVSITE_MAX_POLICY_BYTES)
    except PolicyError as error:
        raise PolicyError(replace(problem, file=name) for problem in error.problems) from None
    if not isinstance(tree.content, dict):
        problems.append(Problem((), "A suite starts with `suite: NAME`, followed by its cases."))
    elif fault := flaw(tree.value(), depth=64):
        problems.append(Problem((), f"The suite cannot be used: {fault}."))
    else:
        try:
            suite = _validated(tree)
            problems.extend(_faulty_assertions(suite))
        except ValidationError as error:
            # A list whose items are all faulty is also reported as too short, which it is not.
            faults = [each for each in error.errors() if not (each["type"] == "too_short" and each["input"])]
            problems.extend(dict.fromkeys(problem_of(details, Suite) for details in faults or error.errors()))
    if problems:
        located = [replace(each, file=name, line=each.line or tree.line_of(each.place)) for each in problems]
        raise PolicyError(sorted(located, key=lambda problem: problem.line or 0))
    return SuiteFile(name, suite, {case.name: tree.line_of(("cases", n)) for n, case in enumerate(suite.cases)})


def _validated(tree: Node) -> Suite:
    try:
        return Suite.model_validate(tree.value())
    except ValidationError as error:
        # Where text is meant, `404` is the text that was written.
        as_text = {e["loc"] for e in error.errors() if e["type"] == "string_type" and e["input"] is not None}
    return Suite.model_validate(tree.value(as_text))


def _faulty_assertions(suite: Suite) -> Iterator[Problem]:
    for index, case in enumerate(suite.cases):
        for kind, sources in (("safety", case.safety), ("quality", case.quality)):
            for name, source in sources.items():
                place = ("cases", index, kind, name)
                try:
                    variables = Expression(source, condition=True, extra=TRAJECTORY).variables
                except ExpressionError as error:
                    yield Problem(place, str(error))
                    continue
                if not variables or not variables.issubset(TRAJECTORY):
                    yield Problem(
                        place, f"An assertion must look at the trajectory, and only at it: {', '.join(TRAJECTORY)}."
                    )


def _is_policy(text: str) -> bool:
    """People keep a policy beside its cases."""
    try:
        content = read_tree(text, max_bytes=settings.GOVSITE_MAX_POLICY_BYTES)[0].content
    except PolicyError:
        return False
    return isinstance(content, dict) and "version" in content and not {"suite", "cases"} & content.keys()


def _read(path: Path) -> str:
    return read_text(path, settings.GOVSITE_MAX_POLICY_BYTES)
