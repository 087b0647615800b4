"""The policy file: from its text to a `Registry`, with a line for everything in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pydantic import ValidationError

from gateway.policy.file.defaults import where_written, with_defaults
from gateway.policy.file.wording import problem_of
from gateway.policy.file.yaml_tree import Node, read_tree
from gateway.policy.problems import Place, PolicyError, Problem
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.sections import AMOUNTS, FILE_SECTIONS, NAMED_SECTIONS, SELECTORS
from gateway.policy.written.specs import Registry

VERSION = 1


class _Written(Registry):
    version: Json = None


@dataclass(frozen=True, slots=True)
class PolicyFile:
    name: str
    registry: Registry
    tree: Node

    def line_of(self, place: Place) -> int:
        """An item of a list can be named by its position, its text or its `name`."""
        return self.tree.line_of(place)

    def locate(self, problems: Iterable[Problem]) -> list[Problem]:
        """The same problems, with this file's name and lines, in the order of the lines."""
        return _located(where_written(problems, self.registry, self.tree), self.name, self.tree)


def parse_policy(text: str, name: str, *, max_bytes: int) -> PolicyFile:
    """Raises `PolicyError` with every fault of form. Those of meaning are for `check`."""
    try:
        tree, problems = read_tree(text, max_bytes=max_bytes)
    except PolicyError as error:
        raise PolicyError(replace(problem, file=name) for problem in error.problems) from None
    if not isinstance(tree.content, dict):
        message = f"A policy starts with `version: {VERSION}`, followed by servers, tools and agents."
        raise PolicyError([Problem((), message, file=name, line=tree.line)])
    version = tree.content.get("version")
    if version is None or version.content != str(VERSION):
        problems.append(Problem(("version",), f"Write `version: {VERSION}`, the only version of the file there is."))
    sections = dict(tree.content)
    for section in sections.keys() & NAMED_SECTIONS:
        sections[section], faults = by_name(section, sections[section])
        problems.extend(faults)
    tree = replace(tree, content=sections)
    try:
        written = _validated(tree)
    except ValidationError as error:
        problems.extend(dict.fromkeys(problem_of(details, _Written) for details in error.errors()))
    if problems:
        raise PolicyError(_located(problems, name, tree))
    filled = written.model_copy(update={"tools": with_defaults(written)})
    return PolicyFile(name, Registry.model_construct(**sections_of(filled)), tree)


def sections_of(registry: Registry) -> JsonObject:
    """The sections that a file can have, even of a `Snapshot`."""
    return {section: getattr(registry, section) for section in FILE_SECTIONS}


def _validated(tree: Node) -> Registry:
    written = tree.value()
    as_text: set[Place] = {
        (section, name, key)
        for section, key in AMOUNTS
        if isinstance(written.get(section), dict)
        for name in written[section]
    }
    try:
        return _Written.model_validate(_without_empty_sections(tree.value(as_text)))
    except ValidationError as error:
        # Where text is meant, `8080`, `1.10` and `true` are the text that was written.
        as_text |= {e["loc"] for e in error.errors() if e["type"] == "string_type" and e["input"] is not None}
    return _Written.model_validate(_without_empty_sections(tree.value(as_text)))


def _without_empty_sections(document: JsonObject) -> JsonObject:
    return {key: value for key, value in document.items() if value is not None or key not in FILE_SECTIONS}


def _located(problems: Iterable[Problem], name: str, tree: Node) -> list[Problem]:
    found = [p if p.file else replace(p, file=name, line=p.line or tree.line_of(p.place)) for p in problems]
    return sorted(found, key=lambda problem: problem.line or 0)


def by_name(section: str, written: Node) -> tuple[Node, list[Problem]]:
    """The section as a mapping from each item's name to the rest of it, and the faults found on the way."""
    items: dict[str, Node] = {}
    problems: list[Problem] = []
    if not isinstance(written.content, list) and written.value() is not None:
        problems.append(Problem((section,), "Write this as a list, and start each item with `- name:`."))
    for item in written.content if isinstance(written.content, list) else ():
        keys = dict(item.content) if isinstance(item.content, dict) else {}
        name = keys.pop("name", None)
        if name is None or not isinstance(name.content, str) or not name.content:
            problems.append(Problem((section,), "This item has no name. Start it with `- name:`.", line=item.line))
        elif first := items.get(name.content):
            message = f"This name is repeated: it is also on line {first.line}. Rename one."
            problems.append(Problem((section, name.content), message, line=name.line))
        else:
            items[name.content] = replace(item, content=keys)
            problems.extend(_empty_selectors(keys, (section, name.content)))
    return replace(written, content=items), problems


def _empty_selectors(keys: dict[str, Node], place: Place) -> Iterator[Problem]:
    """An empty list reads as "none", and would be taken for "all"."""
    for key in SELECTORS:
        if key in keys and keys[key].content == []:
            message = f"This list is empty. Name some {key}, leave the key out, or set `active: false`."
            yield Problem((*place, key), message)
