"""A send that the log has recorded, and that has yet to go out."""

from dataclasses import dataclass
from enum import Enum, auto

from gateway.costs.records import Record
from gateway.identity.principals import requester_of
from gateway.models import Action, Run
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow, Ask, Permit, Requester
from gateway.policy.tools import Tool
from gateway.runtime.state.replies import Reply, reply_about


class Purpose(Enum):
    """It says where the outcome goes: see `settling.settle`."""

    READ = auto()
    WRITE = auto()
    UNDO = auto()
    # Reading a write's target: for its approvers, just before the write, just after it, and just before its undo.
    SHOW = auto()
    BEFORE = auto()
    AFTER = auto()
    COMPARE = auto()
    # Reading its preview: for its approvers, and once they have approved.
    PREVIEW = auto()
    RECHECK = auto()


@dataclass(frozen=True, slots=True)
class Caller:
    """An agent whose call is still open, with the decision on that call and the number of its entry."""

    decision: Allow | Ask
    seq: int


class PendingSend(Record, frozen=True, kw_only=True):
    purpose: Purpose
    allowed: Allow
    # The entry that recorded `allowed`, and the policy and the run as they were then.
    seq: int
    policy: Policy
    run: Run
    # The actions that it is for, and the process that has claimed them.
    claims: tuple[str, ...] = ()
    worker: str = ""
    caller: Caller | None = None
    # For the read of a target: the digest of the action's arguments, and its approval's round, as the read began.
    arguments_digest: str = ""
    round: int = 0

    @property
    def tool(self) -> Tool:
        return self.allowed.tool

    @property
    def permit(self) -> Permit:
        person = requester_of(self.policy, self.run)
        return self.allowed.permit(self.seq, Requester(self.run.agent, person, self.run.id))

    @property
    def own(self) -> bool:
        """Whether the gateway makes it for its own needs, so that the agent must see nothing of it."""
        return self.purpose not in (Purpose.READ, Purpose.WRITE)


# What a transaction leaves to do: a send, a reply to the caller, or nothing.
Next = PendingSend | Reply | None


def reply_to(caller: Caller | None, action: Action) -> Reply | None:
    """How the action stands, for its caller if it has one."""
    if caller is None:
        return None
    return reply_about(action, caller.decision.verdict, caller.decision.reason, caller.seq, caller.decision.rule)
