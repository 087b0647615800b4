"""What the gateway read for an action's approvers, set against the arguments where it can be."""

from contextlib import suppress
from dataclasses import dataclass, field

from gateway.models import Action
from gateway.policy.cel.bindings import bindings_of_call
from gateway.policy.cel.expressions import EvaluationError, Expression, ExpressionError
from gateway.policy.compiled import Policy
from gateway.policy.controls.undo import LATER
from gateway.policy.values import JsonObject
from gateway.runtime.sending.previews import Preview, preview_of, says_absent
from gateway.runtime.sending.undo_plans import stored


@dataclass(slots=True)
class Readings:
    # By the name of an argument: what it would replace, or the server's word that nothing is there yet.
    present: JsonObject = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    # Each of these only where it cannot be set against an argument.
    preview: Preview | None = None
    target: JsonObject | None = None


def readings_of(policy: Policy, action: Action) -> Readings:
    """Raises SealError. They are for those who decide this action, and not for auditors."""
    readings, before = preview_alone(action), stored(action.before) or {}
    tool = policy.tools.get(action.tool)
    if "value" in before:
        present = {}
        if tool:
            bindings = bindings_of_call(policy, tool, action.arguments).plus(before=before["value"])
            with suppress(EvaluationError, ExpressionError):
                present = {name: old.value(bindings) for name, old in _restored(action).items()}
        readings.present, readings.target = present | readings.present, None if present else before
    elif tool and says_absent(before.get("error", ""), [action.arguments.get(name) for name in tool.kinds.paths]):
        with suppress(ExpressionError):
            readings.absent |= {name: before["error"] for name in _restored(action) if name == tool.kinds.content}
    return readings


def preview_alone(action: Action) -> Readings:
    """Raises SealError. Unlike a `before` reading, a preview is masked."""
    readings = Readings()
    if preview := preview_of(action):
        if preview.compare not in action.arguments or (preview.error and not preview.absent):
            readings.preview = preview
        elif preview.absent:
            readings.absent[preview.compare] = preview.error
        else:
            readings.present[preview.compare] = preview.value
    return readings


def _restored(action: Action) -> dict[str, Expression]:
    """An argument that the undo works out from `before` is the old value of the write's argument of that name."""
    undo = {name: Expression(source, extra=LATER) for name, source in action.inverse["args"].items()}
    return {
        name: old
        for name, old in undo.items()
        if name in action.arguments and "before" in old.variables and "result" not in old.variables
    }
