"""What an agent is told."""

from dataclasses import replace
from typing import Self

import msgspec

from gateway.costs.records import Record
from gateway.models import Action
from gateway.policy.decisions import WITHHELD, Deny, Reason
from gateway.policy.schema.remarks import with_remarks
from gateway.policy.values import JsonObject
from gateway.runtime.wording.agents import describe

DECISION_KEY = "govsite/decision"


class Reply(Record, frozen=True, kw_only=True):
    verdict: str
    reason: str
    # The audit entry of the decision. Only a call that could not be logged has none.
    seq: int | None = None
    rule: str = ""
    cite: str = ""
    approval: str = ""
    action: str = ""
    state: str = ""
    result: JsonObject = msgspec.field(default_factory=dict)
    # Whether the agent should pass the approval's link on to a person.
    invites: bool = False
    # The actions whose outcome it tells. They count as collected only once it has reached its caller.
    collects: tuple[str, ...] = ()

    @property
    def withheld(self) -> bool:
        """If so, the agent may be told only that there is no such tool."""
        return self.verdict == Deny.verdict and not self.rule and self.reason in WITHHELD

    @property
    def text(self) -> str:
        return text_of(self.result)

    def with_note(self, note: str) -> Self:
        return replace(self, result=self.result | {"content": [*self.result["content"], text_part(note)]})

    def telling_the_model(self, remarks: str, listing: JsonObject) -> Self:
        return replace(self, result=with_remarks(self.result, remarks, listing))

    def link(self, address: str) -> str:
        """`address` is where people reach the dashboard."""
        return self.approval and f"{address}/approvals/{self.approval}/"

    def tool_result(self, address: str) -> JsonObject:
        """The result in wire form."""
        url = self.link(address)
        fields = {"verdict": self.verdict, "reason": self.reason, "seq": self.seq, "rule": self.rule, "cite": self.cite}
        fields |= {"approval": self.approval, "url": url, "action": self.action, "state": self.state}
        result = self.result
        if self.invites:
            result = result | {"content": [text_part(f"{self.text} A person can decide it at {url}")]}
        decision = {name: str(value) if isinstance(value, str) else value for name, value in fields.items() if value}
        return result | {"_meta": result.get("_meta", {}) | {DECISION_KEY: decision}}


def text_part(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def text_of(result: JsonObject) -> str:
    return "\n".join(part["text"] for part in result.get("content", ()) if part.get("type") == "text")


def error_result(text: str) -> JsonObject:
    """It has no structured content, which clients would hold against the tool's output schema."""
    return {"content": [text_part(text)], "isError": True}


def denied(denial: Deny, seq: int | None = None) -> Reply:
    text = denial.message if denial.reason == Reason.INVALID_ARGUMENTS else f"Denied. {denial.message}"
    return Reply(
        verdict=denial.verdict,
        reason=denial.reason,
        seq=seq,
        rule=denial.rule,
        cite=denial.cite,
        result=error_result(f"{text} ({denial.cite})" if denial.cite else text),
    )


KEY_REFUSED = denied(Deny(Reason.INVALID_KEY, "The key has expired or been revoked."))
LOG_UNAVAILABLE = denied(
    Deny(Reason.LOG_UNAVAILABLE, "The gateway cannot write its audit log, so nothing was sent. Try again later.")
)
TOO_LATE = Deny(Reason.DEADLINE_EXCEEDED, "The decision took longer than its deadline, so nothing was sent.")
PAUSED = Deny(Reason.PAUSED, "An admin has paused all agents. Stop, and tell the person you work for.")


State = Action.State


def never_sent(result: JsonObject, seq: int) -> Reply:
    return denied(Deny(Reason.NOT_SENT, f"Nothing was sent. {text_of(result)}"), seq)


def reply_about(action: Action, verdict: str, reason: str, seq: int, rule: str = "") -> Reply:
    queued = action.state == State.BUNDLED
    return Reply(
        verdict=verdict,
        reason=reason,
        seq=seq,
        rule=rule,
        approval=action.approval_id or "",
        action=action.id,
        state=action.state,
        result=action.result or error_result(describe(action)) | {"isError": not queued},
        invites=action.state == State.WAITING,
        collects=() if action.state in Action.OPEN else (action.id,),
    )
