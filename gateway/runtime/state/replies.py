"""What an agent is told."""

from dataclasses import dataclass, field, replace
from typing import Self

from gateway.models import Action, Vote
from gateway.models.prepared import Select
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL, MAX_WAIT_SECONDS
from gateway.policy.decisions import WITHHELD, Deny, Reason
from gateway.policy.schema.remarks import with_remarks
from gateway.policy.values import JsonObject, dump

DECISION_KEY = "govsite/decision"


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    verdict: str
    reason: str
    # The audit entry of the decision. Only a call that could not be logged has none.
    seq: int | None = None
    rule: str = ""
    cite: str = ""
    approval: str = ""
    action: str = ""
    state: str = ""
    result: JsonObject = field(default_factory=dict)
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
_NOTED = Select(Vote, "approval_id = %s AND note <> '' ORDER BY seq")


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


def describe(action: Action) -> str:
    """How an action stands, in words for its agent. It never quotes the server's result."""
    return " ".join(filter(None, [_state(action), *remarks(action)]))


def remarks(action: Action) -> list[str]:
    """What people have said or changed."""
    said = []
    if action.edited_by:
        said.append(f"{action.edited_by} edited the arguments to {dump(action.arguments)}.")
    if action.approval_id:
        said.extend(f"Note from {vote.username}: {dump(vote.note)}" for vote in _NOTED(action.approval_id))
    return said


def _state(action: Action) -> str:
    request = action.approval_id or action.id
    wait = f'To wait, call {CHECK_APPROVAL["name"]} with id "{request}" and wait_seconds {MAX_WAIT_SECONDS}.'
    if action.hooked:
        wait = "Once it is approved, make the very same call again."
    match action.state:
        case State.WAITING:
            why = " ".join(question["message"] for question in action.questions)
            return f"Nothing has run: {action.tool} is waiting for a person, as approval {request}. {why} {wait}"
        case State.STAGED:
            return (
                f"Nothing has run yet: {action.tool} is staged as a step of this run's plan. Do not repeat it. "
                "Go on as if it had succeeded: a person reviews the whole plan when the run is finished."
            )
        case State.UNREPORTED:
            return f"{action.tool} was let through."
        case State.QUEUED if action.hooked:
            return f"{action.tool} is approved. To run it, make the very same call again."
        case State.QUEUED if action.approval_id:
            return f"{action.tool} is approved and has not run yet. {wait}"
        case State.BUNDLED:
            due = f"{action.due_at:%Y-%m-%dT%H:%M:%SZ}"
            return f"The message is queued. It will be delivered at {due}, together with any others to this person."
        case State.QUEUED | State.SENDING:
            return f"{action.tool} is running now. Do not send it again. {wait}"
        case State.DONE:
            ran = "was approved and has run" if action.approval_id else "has run"
            return f"{action.tool} {ran}. {_after_running(action)}".strip()
        case State.FAILED:
            return f"{action.tool} failed. {action.detail}".strip()
        case State.UNKNOWN:
            return (
                f"{action.tool} may have run; do not repeat it. {action.detail.rstrip('.')}. "
                f"A person must find out what became of action {action.id}."
            )
        case State.REFUSED:
            return f"Nothing has run: {action.tool} is no longer allowed by the policy. {action.detail}"
    return f"Nothing has run: {action.tool} was cancelled. {action.detail}"


def _after_running(action: Action) -> str:
    return "It has since been undone." if action.undo_state == Action.Undo.UNDONE else action.detail
