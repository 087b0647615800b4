"""The policy file: from its text to a `Registry`, with a line for everything in it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from pydantic import ValidationError

from gateway.policy.file.named_items import NAMED_SECTIONS, by_name
from gateway.policy.file.wording import problem_of
from gateway.policy.file.yaml_tree import Node, read_outline
from gateway.policy.problems import Place, PolicyError, Problem
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import Registry

VERSION = 1


class _Written(Registry):
    version: Json = None


@dataclass(frozen=True, slots=True)
class PolicyFile:
    name: str
    registry: Registry
    outline: Node

    def line_of(self, place: Place) -> int:
        """An item of a list can be named by its position, its text or its `name`."""
        return self.outline.line_of(place)

    def locate(self, problems: Iterable[Problem]) -> list[Problem]:
        """The same problems, with this file's name and lines, in the order of the lines."""
        return _located(problems, self.name, self.outline)


def parse_policy(text: str, name: str, *, max_bytes: int) -> PolicyFile:
    """Raises `PolicyError` with every fault of form. Those of meaning are for `check`."""
    try:
        outline, problems = read_outline(text, max_bytes=max_bytes)
    except PolicyError as error:
        raise PolicyError(replace(problem, file=name) for problem in error.problems) from None
    if not isinstance(outline.content, dict):
        message = f"A policy starts with `version: {VERSION}`, followed by servers, tools and agents."
        raise PolicyError([Problem((), message, file=name, line=outline.line)])
    version = outline.content.get("version")
    if version is None or version.content != str(VERSION):
        problems.append(Problem(("version",), f"Write `version: {VERSION}`, the only version of the file there is."))
    sections = dict(outline.content)
    for section in sections.keys() & NAMED_SECTIONS:
        sections[section], faults = by_name(section, sections[section])
        problems.extend(faults)
    outline = replace(outline, content=sections)
    try:
        written = _validated(outline)
    except ValidationError as error:
        problems.extend(dict.fromkeys(problem_of(details, _Written) for details in error.errors()))
    if problems:
        raise PolicyError(_located(problems, name, outline))
    return PolicyFile(name, Registry.model_construct(**sections_of(written)), outline)


def sections_of(registry: Registry) -> JsonObject:
    """The sections that a file can have, even of a `Snapshot`."""
    return {section: getattr(registry, section) for section in Registry.model_fields}


def _validated(outline: Node) -> Registry:
    # A float would round a long limit.
    as_text: set[Place] = {("budgets", name, "limit") for name in outline.value().get("budgets", ())}
    try:
        return _Written.model_validate(_without_empty_sections(outline.value(as_text)))
    except ValidationError as error:
        # Where text is meant, `8080`, `1.10` and `true` are the text that was written.
        as_text |= {e["loc"] for e in error.errors() if e["type"] == "string_type" and e["input"] is not None}
    return _Written.model_validate(_without_empty_sections(outline.value(as_text)))


def _without_empty_sections(document: JsonObject) -> JsonObject:
    return {key: value for key, value in document.items() if value is not None or key not in Registry.model_fields}


def _located(problems: Iterable[Problem], name: str, outline: Node) -> list[Problem]:
    found = [p if p.file else replace(p, file=name, line=p.line or outline.line_of(p.place)) for p in problems]
    return sorted(found, key=lambda problem: problem.line or 0)
