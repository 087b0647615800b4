"""What goes into a decision, and what comes out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import ClassVar, NamedTuple

import msgspec

from gateway.costs.records import Record
from gateway.policy.history import Allowance, History, NoHistory
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject


class Requester(NamedTuple):
    """Whose call it is, whoever approved it. `person` is empty for a call in nobody's name."""

    agent: str
    person: str
    run: str


@dataclass(frozen=True, slots=True)
class Permit:
    """One send. It is made from an allowing decision and the number of the audit entry that recorded it."""

    server: str
    remote_name: str
    pin: str
    arguments: JsonObject
    seq: int
    # Empty for a tool call.
    method: str = ""
    requester: Requester | None = None
    # What `pin` is the digest of, and the places in it that may change.
    definition: JsonObject = field(default_factory=dict, compare=False, repr=False)
    unpinned: tuple[str, ...] = ()
    grant: str = ""


class Reason(StrEnum):
    """These values are stored in audit entries, so they never change."""

    READ = "read"
    APPROVED = "approved"
    ALLOWANCE = "allowance"
    COLLECTED = "collected"
    CONTACT = "contact"
    UNDO = "undo"
    QUEUED = "queued"
    # With any verdict. The decision names the rule.
    RULE = "rule"

    WRITE_NEEDS_APPROVAL = "write_needs_approval"
    TIER_4 = "tier_4"
    JOINED = "joined"
    STAGED = "staged"

    AGENT_INACTIVE = "agent_inactive"
    UNKNOWN_TOOL = "unknown_tool"
    TOOL_INACTIVE = "tool_inactive"
    NOT_PINNED = "not_pinned"
    FORBIDDEN_SCOPE = "forbidden_scope"
    MISSING_SCOPE = "missing_scope"
    CLEARANCE = "clearance"
    AUTONOMY = "autonomy"
    OUTSIDE_RUN = "outside_run"
    CANNOT_WAIT = "cannot_wait"
    NO_APPROVER = "no_approver"
    ARGUMENT_SCOPE = "argument_scope"
    UNKNOWN_ARGUMENT = "unknown_argument"
    INVALID_ARGUMENTS = "invalid_arguments"
    PRECONDITION_MISSING = "precondition_missing"
    PRECONDITION_UNFINISHED = "precondition_unfinished"
    PRECONDITION_FAILED = "precondition_failed"
    PRECONDITION_STALE = "precondition_stale"
    NOT_CONNECTED = "not_connected"
    BARE_ASK = "bare_ask"
    RECIPIENT = "recipient"
    INTERRUPTION_CEILING = "interruption_ceiling"
    OVER_BUDGET = "over_budget"
    INVALID_COST = "invalid_cost"
    INVALID_KEY = "invalid_key"
    PAUSED = "paused"
    RATE_LIMITED = "rate_limited"
    TOO_MANY_WAITING = "too_many_waiting"
    REJECTED = "rejected"
    UNKNOWN_APPROVAL = "unknown_approval"
    NOT_SENT = "not_sent"
    LOG_UNAVAILABLE = "log_unavailable"
    EVALUATION_ERROR = "evaluation_error"
    DEADLINE_EXCEEDED = "evaluation_deadline_exceeded"


# An agent is told the same for all of these: that there is no such tool.
WITHHELD = frozenset(
    {
        Reason.UNKNOWN_TOOL,
        Reason.TOOL_INACTIVE,
        Reason.NOT_PINNED,
        Reason.FORBIDDEN_SCOPE,
        Reason.MISSING_SCOPE,
        Reason.CLEARANCE,
        Reason.AUTONOMY,
        Reason.OUTSIDE_RUN,
        Reason.CANNOT_WAIT,
    }
)
# These deny a call for what it is, whatever has happened before.
MISADDRESSED = WITHHELD | {
    Reason.AGENT_INACTIVE,
    Reason.ARGUMENT_SCOPE,
    Reason.UNKNOWN_ARGUMENT,
    Reason.INVALID_ARGUMENTS,
    Reason.BARE_ASK,
}


class Call(Record, frozen=True):
    agent: str
    tool: str
    arguments: JsonObject
    # At release, the keys of the questions that its approvers saw. None if nobody has approved it.
    answered: frozenset[str] | None = None
    # A message whose bundle is going out.
    delivering: bool = False
    # Its budgets were charged as it joined a bundle.
    charged: bool = False


class RunFacts(Record, frozen=True, kw_only=True):
    id: str = ""
    person: str = ""
    # The person's groups, if they are not to be taken from the policy.
    groups: Sequence[str] | None = None
    labels: Sequence[str] = ()
    seen: Mapping[str, Sequence[Json]] = msgspec.field(default_factory=dict)
    # The tools that a task run is narrowed to, or None.
    tools: frozenset[str] | None = None


class Unconnected(NamedTuple):
    """A person has no credential that works at a server. `link` is the page on which they connect it."""

    link: str
    lapsed: bool = False


def _taken_as_connected(server: str) -> str | Unconnected:
    """For a decision that sends nothing, as in a replay. No server would take its permit."""
    return ""


class Facts(Record, frozen=True, kw_only=True):
    now: datetime
    run: RunFacts = msgspec.field(default_factory=RunFacts)
    history: History = msgspec.field(default_factory=NoHistory)
    # When the call reached the gateway, if that was before `now`.
    arrived: datetime | None = None
    # Gone through only if one of them could decide the call, so they can be read on demand.
    allowances: Iterable[Allowance] = ()
    # The id of the grant that the run's person has at a server with `credentials: person`.
    grant_at: Callable[[str], str | Unconnected] = _taken_as_connected


# How the key of a question begins if its rule names approvers or a quorum.
NAMING = "naming:"


@dataclass(frozen=True, slots=True)
class Question:
    """One reason why a person must decide."""

    reason: str
    message: str
    rule: str = ""
    approvers: str = ""
    quorum: int = 1

    @property
    def key(self) -> str:
        """An answer counts only for the approvers that the question was put to."""
        if self.approvers or self.quorum > 1:
            return f"{NAMING}{self.rule}:{self.quorum}:{self.approvers}"
        return f"{self.reason}:{self.rule}"


class Charge(Record, frozen=True, kw_only=True):
    """What a send costs one budget or, with no budget's name, one person."""

    account: str
    budget: str
    subject: str
    amount: Decimal


@dataclass(frozen=True, slots=True)
class Queued:
    """A message's place in a bundle. With no id, it opens a new one."""

    interruption: Charge
    bundle: str
    due: datetime


class Deny(Record, frozen=True):
    verdict: ClassVar[str] = "deny"
    reason: str
    message: str
    rule: str = ""
    cite: str = ""


class Ask(Record, frozen=True):
    verdict: ClassVar[str] = "ask"
    tool: Tool
    questions: tuple[Question, ...]
    # What it would cost now.
    charges: tuple[Charge, ...] = ()

    @property
    def reason(self) -> str:
        return self.questions[0].reason

    @property
    def rule(self) -> str:
        return self.questions[0].rule


class Allow(Record, frozen=True):
    verdict: ClassVar[str] = "allow"
    tool: Tool
    # As the server gets them.
    arguments: JsonObject
    reason: str
    rule: str = ""
    charges: tuple[Charge, ...] = ()
    queued: Queued | None = None
    allowance: Allowance | None = None
    # The id of the person's own grant, which the call is to carry.
    grant: str = ""

    def permit(self, seq: int, requester: Requester | None = None) -> Permit:
        tool = self.tool
        send = tool.spec.server, tool.remote_name, tool.pin, self.arguments, seq, tool.method, requester
        return Permit(*send, tool.definition, tool.spec.unpinned, self.grant)


Decision = Allow | Ask | Deny
