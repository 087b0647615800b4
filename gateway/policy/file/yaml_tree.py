"""YAML 1.2 text as a tree that remembers its lines, and how each scalar was written.

It is built from the parser's events, so that nesting and aliases are refused before they cost anything.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from gateway.policy.problems import Place, PolicyError, Problem
from gateway.policy.values import Json

DEEPEST = 32
# What a value costs beside its text, when an alias repeats it.
_NODE_WEIGHT = 16
_CONSTANTS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,40}")
_FRACTION = re.compile(r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")


@dataclass(frozen=True, slots=True)
class Node:
    # For the value of a key, the key's line.
    line: int
    content: "str | list[Node] | dict[str, Node]"
    unquoted: bool = False
    weight: int = _NODE_WEIGHT
    height: int = 0

    def value(self, as_text: Collection[Place] = (), place: Place = ()) -> Json:
        """Plain data. Keys, dates and the scalars at `as_text` stay as they were written."""
        if isinstance(self.content, dict):
            return {key: node.value(as_text, (*place, key)) for key, node in self.content.items()}
        if isinstance(self.content, list):
            return [node.value(as_text, (*place, index)) for index, node in enumerate(self.content)]
        return resolved(self.content) if self.unquoted and place not in as_text else self.content

    def has(self, keys: Place) -> bool:
        if not keys:
            return True
        return isinstance(self.content, dict) and keys[0] in self.content and self.content[str(keys[0])].has(keys[1:])

    def line_of(self, place: Place) -> int:
        """The line of a place or, if that is not written down, of the nearest thing that holds it."""
        if place and isinstance(self.content, dict) and place[0] in self.content:
            return self.content[str(place[0])].line_of(place[1:])
        if place and isinstance(self.content, list) and (item := _item(self.content, place[0])):
            return item.line_of(place[1:])
        return self.line


def _item(items: list[Node], step: str | int) -> Node | None:
    """By position, by its own text, or by its `name`."""
    if isinstance(step, int):
        return items[step] if 0 <= step < len(items) else None
    for item in items:
        name = item.content.get("name", item) if isinstance(item.content, dict) else item
        if name.content == step:
            return item
    return None


def resolved(text: str) -> Json:
    """What an unquoted scalar means. `NO`, `12:30` and `2026-12-01` are text."""
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FRACTION.fullmatch(text) else _CONSTANTS.get(text, text)


def read_tree(text: str, *, max_bytes: int) -> tuple[Node, list[Problem]]:
    """The tree, and the faults that did not stop it being read. Raises `PolicyError` for one that did."""
    reader = _Reader(YAML(typ="safe", pure=True).parse(text), max_bytes)
    try:
        return reader.document(), reader.problems
    except PolicyError:
        raise
    except MarkedYAMLError as error:
        # The parser's own rendering quotes the line, which may hold a secret.
        begun = error.context_mark and f" ({error.context} from line {error.context_mark.line + 1})"
        message = f"This is not valid YAML: {error.problem}{begun if error.context and begun else ''}."
        line = error.problem_mark.line + 1
        if "'\\t'" in message:
            message += " Indent with spaces, not tabs."
        if text[: error.problem_mark.index + 1].endswith("${"):
            message += " Between braces or brackets, ${NAME} needs quotes."
        if (space := text.find("\xa0", 0, error.problem_mark.index + 1)) >= 0:
            spaced = text.count("\n", 0, space) + 1
            message += f" Line {spaced} has a no-break space, which YAML does not count as a space."
        if "escape" in message:
            message += " Put text with backslashes in single quotes."
    except ReaderError as error:
        message = f"The character U+{error.character:04X} is not allowed in YAML. Remove it."
        line = text.count("\n", 0, error.position) + 1
    except (AssertionError, ValueError, OverflowError):
        # The parser raises these, with no position, for a %YAML directive or a \U escape that is out of range.
        message, line = "This is not valid YAML 1.2. Look for a bad directive or escape from here on.", reader.line
    raise PolicyError([*reader.problems, Problem((), message, line=line)])


class _Reader:
    def __init__(self, stream: Iterator[events.Event], max_bytes: int) -> None:
        self.stream, self.alias_allowance = stream, max_bytes
        self.anchors: dict[str, Node] = {}
        self.problems: list[Problem] = []
        self.line = 1

    def document(self) -> Node:
        root = None
        for event in self.stream:
            if isinstance(event, events.NodeEvent):
                if root is not None:
                    self.line = event.start_mark.line + 1
                    raise self._refusal("A policy is one YAML document. Remove the --- above this line.")
                root = self._node(event, ())
        return root or Node(1, "", unquoted=True)

    def _node(self, event: events.Event, place: Place) -> Node:
        assert isinstance(event, events.NodeEvent)
        line = self.line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, place)
        tag = getattr(event, "tag", None)
        if tag not in (None, "tag:yaml.org,2002:str"):
            self.problems.append(Problem(place, "A policy has no YAML tags. Quote text that starts with !", line=line))
        if isinstance(event, events.ScalarEvent):
            # JSON writes an emoji as two escapes, which the parser leaves apart.
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            node = Node(line, text, not event.style and not tag, _NODE_WEIGHT + len(event.value))
        else:
            self._refuse_depth(len(place) + 1)
            content = self._mapping(place) if isinstance(event, events.MappingStartEvent) else self._sequence(place)
            members = content.values() if isinstance(content, dict) else content
            weight = _NODE_WEIGHT + sum(member.weight for member in members)
            node = Node(line, content, weight=weight, height=1 + max((m.height for m in members), default=0))
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str, place: Place) -> Node:
        if (node := self.anchors.get(anchor)) is None:
            raise self._refusal("This alias has no finished anchor above it. Quote text that starts with *")
        self._refuse_depth(len(place) + node.height)
        self.alias_allowance -= node.weight
        if self.alias_allowance < 0:
            raise self._refusal("Its aliases repeat more than GOVSITE_MAX_POLICY_BYTES allows. Use fewer.")
        return replace(node, line=self.line)

    def _members(self) -> Iterator[events.Event]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def _sequence(self, place: Place) -> list[Node]:
        return [self._node(event, (*place, index)) for index, event in enumerate(self._members())]

    def _mapping(self, place: Place) -> dict[str, Node]:
        written: dict[str, Node] = {}
        merges = False
        for event in self._members():
            key = self._node(event, (*place, "?"))
            if not isinstance(key.content, str):
                raise self._refusal("A key must be text. Quote a value that starts with { or [.")
            here = (*place, key.content)
            merges |= key.unquoted and key.content == "<<"
            node = self._node(next(self.stream), here)
            if first := written.get(key.content):
                message = f"This key is repeated: it is also on line {first.line}. Keep one."
                self.problems.append(Problem(here, message, line=key.line))
            else:
                written[key.content] = replace(node, line=key.line, weight=node.weight + key.weight)
        return self._merged(written.pop("<<"), place) | written if merges else written

    def _merged(self, merge: Node, place: Place) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        for source in merge.content if isinstance(merge.content, list) else [merge]:
            if isinstance(source.content, dict):
                inherited = source.content | inherited
            else:
                self.problems.append(Problem(place, "<< takes a mapping, or a list of them.", line=merge.line))
        return inherited

    def _refuse_depth(self, depth: int) -> None:
        if depth > DEEPEST:
            raise self._refusal(f"It is nested more than {DEEPEST} deep, which no policy needs.")

    def _refusal(self, message: str) -> PolicyError:
        return PolicyError([*self.problems, Problem((), message, line=self.line)])
