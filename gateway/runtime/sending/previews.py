"""What a tool's `preview` showed to a write's approvers, and whether that still holds. `targets` makes the reads."""

import re
from dataclasses import asdict, dataclass, field, replace

from django.db.models import Q

from gateway.audit.log import Log
from gateway.models import Action
from gateway.models.sealing import SealError, seal, unseal
from gateway.policy.compiled import Policy
from gateway.policy.controls.read_when import as_called
from gateway.policy.effects import DEEPEST_RESULT
from gateway.policy.values import Json, JsonObject, digest, flaw, strings, value_of
from gateway.policy.written.specs import PreviewSpec
from gateway.runtime.sending.pending import PendingSend
from gateway.runtime.sending.undo_plans import cause_of
from gateway.runtime.state.approvals import ask_again
from gateway.runtime.state.ballots import ballot
from gateway.runtime.state.outcomes import Outcome, Status
from gateway.runtime.state.replies import text_of

_NOT_THERE = re.compile(r"ENOENT|no such file|does not exist|not found", re.IGNORECASE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    """It is kept sealed, in the action's column `preview`."""

    tool: str
    compare: str = ""
    # The read's arguments, server and entry, if it was sent.
    arguments: JsonObject = field(default_factory=dict)
    server: str = ""
    seq: int = 0
    # As the tool's mask leaves it.
    value: Json = None
    error: str = ""
    # The error is the server's, and says that there is nothing there yet.
    absent: bool = False


def spec_of(policy: Policy, action: Action) -> PreviewSpec | None:
    tool = policy.tools.get(action.tool)
    return as_called(policy, tool, action.arguments).spec.preview if tool and tool.spec.preview else None


def plan_preview(policy: Policy, action: Action) -> None:
    """For a call that is to wait, after `plan_undo`. The caller saves `preview` and `preparing`."""
    action.preview = ""
    action.preparing |= spec_of(policy, action) is not None


def preview_of(action: Action) -> Preview | None:
    """Raises SealError."""
    return Preview(**unseal(action.preview)) if action.preview else None


def keep(action: Action, preview: Preview) -> None:
    action.preview = seal(asdict(preview))
    action.save(update_fields=["preview"])


def first_read(action: Action, read: PendingSend, outcome: Outcome) -> Preview:
    spec, tool = spec_of(read.policy, action), read.tool
    assert spec is not None
    asked = Preview(
        tool=tool.name, compare=spec.compare, arguments=read.allowed.arguments, server=tool.spec.server, seq=read.seq
    )
    return _answered(asked, action, outcome)


def _answered(preview: Preview, action: Action, outcome: Outcome) -> Preview:
    if outcome.status is not Status.DONE:
        error = cause_of(outcome) or "The server gave no reason."
        absent = bool(outcome.unmasked) and says_absent(error, preview.arguments)
        return replace(preview, value=None, error=error, absent=absent)
    result, structured = outcome.result, outcome.result.get("structuredContent")
    # A result that could not be masked has become an error.
    if result.get("isError") or flaw(result, depth=DEEPEST_RESULT):
        error = text_of(result) if result.get("isError") else "Its result cannot be stored exactly."
        return replace(preview, value=None, error=error, absent=False)
    if preview.compare and isinstance(structured, dict) and preview.compare in structured:
        value = structured[preview.compare]
    else:
        # A file that happens to be JSON is compared as the text that it is.
        as_text = isinstance(action.arguments.get(preview.compare, ""), str) and (text_of(result) or not structured)
        value = text_of(result) if as_text else value_of(result)
    return replace(preview, value=value, error="", absent=False)


def says_absent(error: str, asked: Json) -> bool:
    """Errors quote what was `asked` for, and a file can be named "not found"."""
    return bool(_NOT_THERE.search(error)) and not any(map(_NOT_THERE.search, strings(asked)))


def was_voted_on(policy: Policy, action: Action) -> bool:
    """Whether a vote rests on its preview. An allowance rests on none, nor does a vote beside one that failed."""
    if not (action.preview and action.approval and action.state == Action.State.QUEUED and spec_of(policy, action)):
        return False
    if not action.approval.votes.filter(digest=ballot(action.approval, policy)).exists():
        return False
    seen = preview_of(action)
    return seen is not None and (seen.absent or not seen.error)


def still_holds(action: Action, outcome: Outcome) -> bool:
    """It reads as it did, or the run's earlier approved writes explain the change, and the run has made no others."""
    seen = preview_of(action)
    assert seen is not None
    now = _answered(seen, action, outcome)
    if now.error and not now.absent:
        return False
    if digest([seen.value, seen.absent]) == digest([now.value, now.absent]):
        return True
    since = _writes(action, Q(outcome_seq__gt=seen.seq) | Q(state__in=(Action.State.SENDING, Action.State.UNKNOWN)))
    approved_first = all(each.seq < action.seq and each.approval_id for each in since)
    return approved_first and any(_is_about(action, seen, each) for each in since)


def is_ahead_of_its_run(action: Action, seen: Preview) -> bool:
    """Whether it was read before an earlier write of the run to the same thing, which may change it."""
    pending = Q(state__in=Action.OPEN) | Q(outcome_seq__gt=seen.seq)
    return any(_is_about(action, seen, each) for each in _writes(action, pending & Q(seq__lt=action.seq)))


def follow(log: Log, policy: Policy, write: Action) -> None:
    """A write has run. Later requests of its run that still wait must not go on showing what was there before it."""
    if write.approval_id is None or write.state != Action.State.DONE:
        return
    later = Action.objects.filter(run=write.run_id, state=Action.State.WAITING, seq__gt=write.seq, preparing=False)
    for action in later.exclude(preview=""):
        try:
            seen = preview_of(action)
        except SealError:
            continue
        if seen and action.approval and _is_about(action, seen, write):
            forget(action)
            ask_again(log, policy, action.approval, f"{write.tool} has run since, so the preview is read again.")


def forget(action: Action) -> None:
    """A worker then reads it, with the target. The caller sees to it that earlier votes lapse."""
    action.preview, action.preparing = "", True
    action.save(update_fields=["preview", "preparing"])


def _writes(action: Action, which: Q) -> list[Action]:
    writes = Action.objects.filter(which, run=action.run_id).exclude(id=action.id).exclude(Action.FINISHED_READ)
    return list(writes.only("seq", "approval_id", "arguments", "binding"))


def _is_about(action: Action, seen: Preview, write: Action) -> bool:
    """It goes to the preview's server, and names all that the preview took from the action, such as a path."""
    named = set(strings(list(seen.arguments.values()))) & set(strings(list(action.arguments.values())))
    return write.binding["server"] == seen.server and named <= set(strings(list(write.arguments.values())))
