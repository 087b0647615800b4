"""Showing what init proposes, and letting a person or a script change it."""

import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gateway.management.base import Failure, GovsiteCommand
from gateway.policy.written.specs import PreviewSpec
from gateway.setup.first_policy import ALLOWANCE_HOURS
from gateway.setup.proposing import OFF, Proposal, propose_previews

# A write that every call asks about.
_ASK = "ask"
_MODES = ("read", "write", _ASK, OFF)
_MEANING = "A read runs at once, and a write waits for approval. These modes rest on what the servers claim."
_ASKING_LESS = (
    f"An approver can allow similar writes ahead, for up to {ALLOWANCE_HOURS} hours. "
    f"With `{_ASK} TOOL`, every call of a tool waits."
)
_CHANGES = "a change such as `write TOOL`, `off TOOL TOOL`, `read get_*` or `off SERVER`"
_UNCONFIRMED = "The modes were not confirmed, so nothing has changed. To accept them, add --yes."


@dataclass
class Review:
    command: GovsiteCommand
    proposals: dict[str, Proposal]
    # Otherwise a row for each tool, which scripts read.
    by_server: bool

    def show(self) -> None:
        self._show(self.proposals)
        self._explain()

    def confirm(self) -> None:
        """A person is asked about one server at a time, and a script once."""
        if not sys.stdin.isatty():
            self.show()
            self._ask(self.proposals, f"Type y to accept them, n to stop, or {_CHANGES}.")
            return
        self._explain()
        servers = _by_server(self.proposals)
        for number, (server, tools) in enumerate(servers.items(), 1):
            self._show(tools)
            choices = f"y to accept, all to accept the rest too, n to stop,\nor {_CHANGES}"
            if self._ask(tools, f"{server} ({number} of {len(servers)}): type {choices}.") == "all":
                return

    def _explain(self) -> None:
        self.command.note(_MEANING)
        if self.by_server:
            self.command.note(_ASKING_LESS)

    def _ask(self, tools: dict[str, Proposal], question: str) -> str:
        while True:
            for part in question.splitlines():
                self.command.note(part)
            line = sys.stdin.readline()
            match line.split():
                case [answer] if answer.lower() in ("y", "yes", "all"):
                    return answer.lower()
                case [answer] if answer.lower() in ("n", "no"):
                    raise Failure("Stopped. Nothing has changed.")
                case [mode, *words] if mode in _MODES and words and all(self._named(word, tools) for word in words):
                    changed = {name: self.proposals[name] for word in words for name in self._named(word, tools)}
                    for proposal in changed.values():
                        proposal.mode, proposal.reason = "write" if mode == _ASK else mode, ""
                        proposal.always_asks = mode == _ASK
                    self._show(tools | changed)
                case _ if not line or not sys.stdin.isatty():
                    # A script's misspelt change must not be passed over on the way to its `y`.
                    raise Failure(_UNCONFIRMED)
                case [_, *_]:
                    self.command.note(
                        f"A change is one of {', '.join(_MODES)}, then names of sound tools from the list."
                    )

    def _named(self, word: str, shown: dict[str, Proposal]) -> list[str]:
        """Only its own name switches on a tool that is off for a reason."""
        if word in self.proposals:
            return [] if self.proposals[word].fault else [word]
        return [
            name
            for name, proposal in self.proposals.items()
            if (proposal.server == word or (name in shown and fnmatchcase(name, word)))
            and not (proposal.mode == OFF and proposal.reason)
        ]

    def _show(self, tools: dict[str, Proposal]) -> None:
        self.command.note()
        for line in _summary(tools, propose_previews(self.proposals)) if self.by_server else _rows(tools):
            self.command.note(line)
        self.command.note()


def agrees(command: GovsiteCommand, question: str) -> bool:
    command.note(f"{question} Type y or n.")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _rows(tools: dict[str, Proposal]) -> list[str]:
    width = max(map(len, tools), default=0)
    return [
        f"  {p.mode:5}  {name:{width}}  {p.server}{f' ({p.reason})' if p.reason else ''}" for name, p in tools.items()
    ]


def _summary(tools: dict[str, Proposal], previews: dict[str, PreviewSpec]) -> list[str]:
    lines = []
    for server, own in _by_server(tools).items():
        lines.append(f"{server}, {len(own)} tool{'s' * (len(own) != 1)}")
        groups: dict[tuple[str, str], list[str]] = {}
        for name, proposal in own.items():
            remark = proposal.reason or " ".join(f"labelled {label}" for label in proposal.labels)
            mode = _ASK if proposal.always_asks else proposal.mode
            groups.setdefault((mode, remark), []).append(name)
        for mode, remark in sorted(groups, key=lambda group: (_MODES.index(group[0]), group[1])):
            text = f"{f'({remark}) ' if remark else ''}{', '.join(groups[mode, remark])}"
            lines += textwrap.wrap(
                text, 100, initial_indent=f"  {mode:5}  ", subsequent_indent=" " * 9, break_on_hyphens=False
            )
        for name, proposal in own.items():
            lines += [f"  {name}: {remark}." for remark in _remarks(proposal, previews.get(name))]
    return lines


def _remarks(proposal: Proposal, preview: PreviewSpec | None) -> Iterator[str]:
    if reads := proposal.reads:
        lacking = reads.lacks(proposal.workspace)
        yield f"its reads wait too, as {lacking}" if lacking else reads.sentence(proposal.workspace)
    if preview:
        yield f"the approver sees {'a diff against ' * bool(preview.compare)}what {preview.tool} gives"


def _by_server(tools: dict[str, Proposal]) -> dict[str, dict[str, Proposal]]:
    servers: dict[str, dict[str, Proposal]] = {}
    for name, proposal in tools.items():
        servers.setdefault(proposal.server, {})[name] = proposal
    return servers
