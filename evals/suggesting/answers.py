"""The calls that were put to people, and what they answered, as the log tells it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from evals.replay.records import Record
from evals.replay.replayer import REPEATS
from gateway.audit.log import Kind
from gateway.models import Approval
from gateway.policy.decisions import Ask, Reason
from gateway.policy.values import JsonObject


class Answer(Enum):
    NONE = auto()
    APPROVED = auto()
    # It ran under an allowance, and so was no question.
    AHEAD = auto()
    # Rejected or edited.
    REFUSED = auto()


@dataclass(slots=True, eq=False)
class Request:
    seq: int
    at: datetime
    agent: str
    tool: str
    # Empty if they are `erased`.
    arguments: JsonObject
    erased: bool
    # Those that its run had when the call was made.
    labels: frozenset[str]
    answer: Answer = Answer.NONE


class Answers:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._by_action: dict[str, Request] = {}
        self._actions_of: dict[str, set[str]] = defaultdict(set)
        self._labels: dict[str, frozenset[str]] = defaultdict(frozenset)

    def take(self, record: Record) -> None:
        action = record["action"]
        if record.role == Kind.APPROVAL:
            self._actions_of[record["approval"]].update(record["actions"])
            self._close(record)
        elif record.role == Kind.EDIT:
            self._edit(record)
        elif record.role in (Kind.CALL, Kind.RELEASE) and record.own_reason not in REPEATS:
            ahead = record.own_reason == Reason.ALLOWANCE
            if action and (ahead or record["verdict"] == Ask.verdict):
                self._actions_of[record["approval"]].add(action)
                if action not in self._by_action:
                    self._add(record, Answer.AHEAD if ahead else Answer.NONE)
        if record["labels"] and record["kind"] in (Kind.CALL, Kind.RELEASE, Kind.RUN):
            self._labels[record["run"]] |= set(record["labels"])

    def _add(self, record: Record, answer: Answer = Answer.NONE) -> None:
        arguments, labels = record.payload(), self._labels[record["run"]]
        who = record["seq"], record.at, record["agent"], record["tool"]
        self._by_action[record["action"]] = request = Request(*who, arguments or {}, arguments is None, labels, answer)
        self.requests.append(request)

    def _edit(self, record: Record) -> None:
        if earlier := self._by_action.get(record["action"]):
            earlier.answer = Answer.REFUSED
        self._add(record)

    def _close(self, record: Record) -> None:
        answers: dict[str, Answer] = {Approval.State.APPROVED: Answer.APPROVED, Approval.State.REJECTED: Answer.REFUSED}
        for action in self._actions_of[record["approval"]]:
            if request := self._by_action.get(action):
                request.answer = answers.get(record["state"], Answer.NONE)
