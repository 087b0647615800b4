"""The steps of a request, each with what an approver needs to judge it. Nothing here takes the log's lock or writes."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

from gateway.audit.log import Log, read_head
from gateway.models import Action, Approval, Run
from gateway.models.sealing import SealError
from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import EvaluationError, Expression, ExpressionError
from gateway.policy.compiled import Policy, binding_of
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.read_when import as_called
from gateway.policy.controls.undo import LATER
from gateway.policy.decisions import Charge, Deny, Facts
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.amounts import EXACT, format_amount
from gateway.policy.written.durations import format_duration
from gateway.runtime.approvals.interventions import may_intervene
from gateway.runtime.sending.last_check import decide_again
from gateway.runtime.sending.undo_plans import TargetState, stored
from gateway.runtime.state.runs import facts_of
from gateway.web.approvals.diffs import Line, diff
from gateway.web.approvals.origins import Origins, origins_of
from gateway.web.roles import Viewer


@dataclass(frozen=True, slots=True, kw_only=True)
class Cost:
    budget: str
    subject: str
    amount: str
    limit: str
    window: str
    # After this step and those before it in the plan.
    left: str
    over: str


@dataclass(slots=True, kw_only=True)
class ShownStep:
    action: Action
    binding: JsonObject
    rebound: bool
    description: str
    only_reads: bool
    # Whether the viewer is one of this step's own approvers.
    mine: bool
    denial: str = ""
    origins: Origins = field(default_factory=Origins)
    costs: list[Cost] = field(default_factory=list)
    diffs: list[tuple[str, list[Line]]] = field(default_factory=list)
    # The whole `before` reading, where it cannot be set against an argument.
    target: JsonObject | None = None

    @property
    def reversible(self) -> bool:
        return bool(self.action.inverse) and not self.action.irreversible


def steps_of(viewer: Viewer, approval: Approval) -> list[ShownStep]:
    policy, run = viewer.policy, approval.run
    # Never written: deciding takes only the time from it.
    log = Log(read_head())
    steps = [_step(viewer, action) for action in approval.actions.all()]
    for step, origins in zip(steps, origins_of(viewer, run, [step.action for step in steps]), strict=True):
        step.origins = origins
    try:
        facts = facts_of(log, policy, run)
        _judge(log, policy, run, steps, facts)
    except SealError as error:
        # Nothing can be decided without what the run remembers, but the request can still be read and rejected.
        for step in steps:
            step.denial = str(error) if step.action.state == Action.State.WAITING else ""
        return steps
    for step in steps:
        # The reading is unmasked, so it is for those who decide this step, and not for auditors.
        if step.mine and (reading := _reading(step)) and "value" in reading:
            step.diffs = _diffs(policy, run, step.action, reading["value"], facts)
            step.target = None if step.diffs else reading
    return steps


def _judge(log: Log, policy: Policy, run: Run, steps: list[ShownStep], facts: Facts) -> None:
    spent: defaultdict[str, Decimal] = defaultdict(Decimal)
    for step in steps:
        if step.action.state == Action.State.WAITING:
            if isinstance(decision := decide_again(log, policy, run, step.action), Deny):
                step.denial = decision.message
            else:
                step.costs = [
                    _cost(policy, step.action, each, facts, spent) for each in decision.charges if each.budget
                ]


def _reading(step: ShownStep) -> TargetState:
    try:
        return stored(step.action.before)
    except SealError as error:
        if step.action.state == Action.State.WAITING:
            step.denial = step.denial or str(error)
        return None


def _step(viewer: Viewer, action: Action) -> ShownStep:
    """A waiting action is shown as it would run now, which is what the ballot covers."""
    policy = viewer.policy
    tool, now = policy.tools.get(action.tool), binding_of(policy, action.tool)
    binding = now if now and action.state == Action.State.WAITING else action.binding
    return ShownStep(
        action=action,
        binding=binding,
        rebound=binding != action.binding,
        description=tool.definition.get("description", "") if tool and binding == now else "",
        only_reads=tool is not None and as_called(policy, tool, action.arguments).spec.mode is Mode.READ,
        mine=may_intervene(policy, viewer.user.username, [action]),
    )


def _cost(policy: Policy, action: Action, charge: Charge, facts: Facts, spent: defaultdict[str, Decimal]) -> Cost:
    budget = next(each for each in policy.guards[action.tool].budgets if each.name == charge.budget)
    spent[charge.account] = EXACT.add(spent[charge.account], charge.amount)
    left = EXACT.subtract(budget.left(charge.account, facts), spent[charge.account])
    return Cost(
        budget=budget.name,
        subject=charge.subject,
        amount=format_amount(charge.amount),
        limit=format_amount(budget.spec.limit),
        window=format_duration(budget.spec.window) if budget.spec.window else "",
        left=format_amount(left),
        over=format_amount(left.copy_abs()) if left < 0 else "",
    )


def _diffs(policy: Policy, run: Run, action: Action, before: Json, facts: Facts) -> list[tuple[str, list[Line]]]:
    """An argument that the undo works out from `before` is the old value of the write's argument of that name."""
    if action.tool not in policy.tools or run.agent not in policy.snapshot.agents:
        return []
    bindings = bindings_for(policy, run.agent, policy.tools[action.tool], action.arguments, facts).plus(before=before)
    try:
        undo = {name: Expression(source, extra=LATER) for name, source in action.inverse["args"].items()}
        return [
            (name, diff(old.value(bindings), action.arguments[name]))
            for name, old in undo.items()
            if name in action.arguments and "before" in old.variables and "result" not in old.variables
        ]
    except (EvaluationError, ExpressionError):
        return []
