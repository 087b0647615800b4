"""The one case that is offered for every write that could be made a read."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from evals.cases import writes
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import Mode
from gateway.policy.file.yaml_tree import resolved
from gateway.policy.values import dump
from gateway.policy.written.globs import selects

# A glob also takes in tools that are added later, so one is made only of a word that says that they read.
_READING = re.compile(r"(.*?[_.-])??(get|list|read)[_.-]")
_LEAST_FOR_A_GLOB = 4


def suite_for(policy: Policy) -> str:
    reached = list(writes.in_reach(policy))
    reads = [tool for tool, _ in reached if tool.spec.mode is Mode.READ]
    globs = tuple(_globs([tool.name for tool in reads], policy))
    named = {
        "reads": [*globs, *(tool.name for tool in reads if not writes.named_a_read(globs, tool))],
        "except": [
            tool.name
            for tool, agents in reached
            if tool.spec.mode is not Mode.READ and writes.way_past_people(policy, tool, agents)
        ],
    }
    case = f"  - name: {writes.NAME}\n    agent: {_scalar(min(policy.agents))}\n    steps:\n      - writes: ask"
    lists = (_wrapped(f"{key}: [{', '.join(map(_scalar, names))}]") for key, names in named.items() if names)
    return "\n".join(["suite: writes", "cases:", case, *lists, ""])


def _globs(reads: list[str], policy: Policy) -> Iterator[str]:
    alike = defaultdict(list)
    for name in reads:
        if start := _READING.match(name):
            alike[f"{start[0]}*"].append(name)
    others = [name for name, tool in policy.tools.items() if tool.spec.mode is not Mode.READ]
    for glob, names in alike.items():
        if len(names) >= _LEAST_FOR_A_GLOB and not any(selects((glob,), other) for other in others):
            yield glob


def _scalar(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][\w.*-]*", name) and resolved(name) == name else dump(name)


def _wrapped(text: str) -> str:
    lines = textwrap.fill(text, 112, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return textwrap.indent(lines, " " * 8)
