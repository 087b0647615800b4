"""The sections that a file writes as lists of named items, and a `Registry` holds by name."""

from collections.abc import Iterator
from dataclasses import replace

from gateway.policy.file.yaml_tree import Node
from gateway.policy.problems import Place, Problem

NAMED_SECTIONS = ("rules", "preconditions", "budgets")
_SELECTORS = ("tools", "tags", "agents")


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
    for key in _SELECTORS:
        if key in keys and keys[key].content == []:
            message = f"This list is empty. Name some {key}, leave the key out, or set `active: false`."
            yield Problem((*place, key), message)
