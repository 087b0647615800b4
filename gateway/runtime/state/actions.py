"""Making an action, and recording how it ended."""

from dataclasses import asdict

from gateway.audit.log import Log
from gateway.models import Action, Run
from gateway.models.columns import new_id
from gateway.policy.compiled import Policy, binding_of
from gateway.policy.decisions import Allow, Ask, Question
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject, digest_any_size
from gateway.runtime.state import action_states
from gateway.runtime.state.effects import after_outcome
from gateway.runtime.state.entries import links, log_action, log_outcome
from gateway.runtime.state.outcomes import Outcome, Status
from gateway.runtime.state.replies import text_of
from gateway.runtime.state.run_states import reconsider

_MOST_EDITS_COMPARED = 20
STATE_AFTER: dict[str, Action.State] = {
    Status.DONE: Action.State.DONE,
    Status.FAILED: Action.State.FAILED,
    Status.NOT_SENT: Action.State.FAILED,
    Status.UNKNOWN: Action.State.UNKNOWN,
}


def identity_of(tool: str, arguments: JsonObject) -> str:
    return digest_any_size([tool, arguments])


def last_applied(run_id: str, tool: str, arguments: JsonObject) -> Action | None:
    """The run's latest action that ran with these arguments, whatever its agent first proposed."""
    identity, applied = identity_of(tool, arguments), Action.objects.filter(run=run_id, state__in=Action.APPLIED)
    as_proposed = applied.filter(identity=identity, proposed_arguments__isnull=True).only("seq", "state").last()
    since = as_proposed.seq if as_proposed else 0
    edited = applied.filter(tool=tool, proposed_arguments__isnull=False, seq__gt=since).only(
        "seq", "state", "arguments"
    )
    latest = edited.order_by("-seq")[:_MOST_EDITS_COMPARED]
    return next((each for each in latest if identity_of(tool, each.arguments) == identity), as_proposed)


def questions_of(decision: Allow | Ask) -> list[JsonObject]:
    return [_stored(question) for question in decision.questions] if isinstance(decision, Ask) else []


def _stored(question: Question) -> JsonObject:
    """`approvers.put_to` finds actions by whether their questions have the key `approvers`."""
    unset = {"approvers": "", "quorum": 1}.items()
    return dict(item for item in asdict(question).items() if item not in unset)


def draft_action(log: Log, policy: Policy, run: Run, tool: Tool, arguments: JsonObject, state: Action.State) -> Action:
    """Unsaved, and numbered for the entry that the caller appends next."""
    return Action(
        id=new_id("act"),
        run=run,
        agent=run.agent,
        tool=tool.name,
        hooked=bool(tool.client),
        state=state,
        created_at=log.now,
        seq=log.next_seq,
        arguments=arguments,
        identity=identity_of(tool.name, arguments),
        binding=binding_of(policy, tool.name),
        labels=list(tool.spec.labels),
        approvers=tool.spec.approvers,
        quorum=tool.spec.quorum,
    )


def is_unattended(action: Action) -> bool:
    """Whether it is about to be sent with nobody's approval."""
    return action.state == Action.State.QUEUED and action.approval_id is None


def record_outcome(log: Log, policy: Policy, run: Run, action: Action, allowed: Allow, outcome: Outcome) -> None:
    """An outcome that comes after its worker was given up for dead still counts, even against a person's finding."""
    assert action.sent_seq is not None
    more = after_outcome(log, policy, run.id, allowed, action.sent_seq, outcome)
    seq = log_outcome(log, run, action.tool, action.sent_seq, outcome, **links(action), **more)
    disproved = outcome.status is Status.DONE and action.state == Action.State.FAILED and action.outcome_seq is None
    if action.state not in (Action.State.SENDING, Action.State.UNKNOWN, Action.State.UNREPORTED) and not disproved:
        return
    if outcome.status in (Status.DONE, Status.FAILED):
        told = {"result": outcome.result, "detail": ""}
    else:
        told = {"detail": text_of(outcome.result).replace("\0", "")}
    action_states.move(action, STATE_AFTER[outcome.status], outcome_seq=seq, finished_at=log.now, worker="", **told)


def end_action(log: Log, action: Action, state: Action.State, detail: str) -> None:
    """For every end that no server's answer brought about."""
    action_states.move(action, state, detail=detail.replace("\0", ""), finished_at=log.now, worker="", preparing=False)
    log_action(log, action)
    reconsider(log, action.run_id)


def move_undo(
    log: Log, action: Action, state: Action.Undo, detail: str = "", *, forced: bool = False, **more: str
) -> None:
    action_states.move_undo(action, state, undo_detail=detail, undo_forced=forced, worker="")
    log_action(log, action, undo=state, **more)
    reconsider(log, action.run_id)


def claim(action: Action, worker: str) -> None:
    """Say which process is working on it, or with "" that none is."""
    action.worker = worker
    action.save(update_fields=["worker"])


def collect(action: Action) -> None:
    """The agent is owed no outcome any more, so its next repeat is a new request."""
    action.collected = True
    action.save(update_fields=["collected"])
