"""How a run stands, for whoever launched it."""

from gateway.models import Action, Approval, Run
from gateway.policy.values import JsonObject
from gateway.refusals import NotFound
from gateway.runtime.wording.actions import COLUMNS, of_action
from gateway.runtime.wording.requests import can_be_decided
from gateway.runtime.wording.runs import of_run


def run_named(run_id: str, **narrowed: object) -> Run:
    run = Run.objects.filter(id=run_id, **narrowed).first() if run_id.isprintable() else None
    if run is None:
        raise NotFound(f"There is no run with the id {run_id!a}.")
    return run


def summary(run: Run) -> JsonObject:
    names = ("id", "agent", "title", "state", "detail", "standing", "review", "tools", "started_at", "ended_at")
    return {name: getattr(run, name) for name in names} | {
        "expires_at": run.key_expires_at,
        "wording": of_run(run).as_json(),
    }


def report(run: Run, address: str) -> JsonObject:
    """It holds nothing that the agent may not see: the reasons why an undo failed can quote unmasked results."""
    unclosed = run.approvals.filter(state=Approval.State.WAITING).order_by("created_at")
    overdue = {each.id for each in unclosed if not can_be_decided(each)}
    waiting = next((each for each in unclosed if each.id not in overdue), None)
    return summary(run) | {
        "wording": of_run(run, overdue=bool(overdue) and not waiting).as_json(),
        "approval": waiting and waiting.id,
        "approval_url": waiting and f"{address}/approvals/{waiting.id}/",
        "actions": [_step(action, action.approval_id in overdue) for action in run.actions.only(*COLUMNS)],
    }


def _step(action: Action, overdue: bool) -> JsonObject:
    return {
        "id": action.id,
        "tool": action.tool,
        "state": action.state,
        "approval": action.approval_id,
        "undo": action.undo_state or None,
        "wording": of_action(action, overdue=overdue).as_json(),
    }
