"""The steps of a request, each with what an approver needs to judge it. Nothing here takes the log's lock or writes."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

from gateway.audit.log import Log, read_head
from gateway.models import Action, Approval, Run
from gateway.models.sealing import SealError
from gateway.policy.compiled import Policy, binding_of
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.read_when import as_called
from gateway.policy.decisions import Charge, Deny, Facts
from gateway.policy.languages.descriptions import Description
from gateway.policy.values import JsonObject
from gateway.policy.written.amounts import EXACT, format_amount
from gateway.policy.written.durations import format_duration
from gateway.runtime.approvals.interventions import may_intervene
from gateway.runtime.sending.last_check import decide_again
from gateway.runtime.sending.previews import is_ahead_of_its_run, preview_of
from gateway.runtime.state.runs import facts_of
from gateway.web.approvals.arguments.layout import Change, Layout, found_in, lay_out
from gateway.web.approvals.arguments.previews import preview_change
from gateway.web.approvals.arguments.readings import Readings, readings_of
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
    layout: Layout
    found: list[Description]
    preview: Change | None = None
    # The preview was read before an earlier write of the run to the same thing.
    preview_is_early: bool = False
    # The whole `before` reading, where it cannot be set against an argument.
    target: JsonObject | None = None

    @property
    def reversible(self) -> bool:
        return bool(self.action.inverse) and not self.action.irreversible


def steps_of(viewer: Viewer, approval: Approval, origins: list[Origins] | None = None) -> list[ShownStep]:
    """`origins` has one for each step, from a caller that has searched the run for several requests at once."""
    policy, run = viewer.policy, approval.run
    # Never written: deciding takes only the time from it.
    log = Log(read_head())
    steps = [_step(viewer, action) for action in approval.actions.all()]
    for step, found in zip(steps, origins or origins_of(viewer, run, [step.action for step in steps]), strict=True):
        step.origins = found
    try:
        _judge(log, policy, run, steps, facts_of(log, policy, run))
    except SealError as error:
        # Nothing can be decided without what the run remembers, but the request can still be read and rejected.
        for step in steps:
            step.denial = str(error) if step.action.state == Action.State.WAITING else ""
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


def _readings(policy: Policy, action: Action) -> tuple[Readings, str]:
    """With why they cannot be had, if that will stop the action."""
    try:
        return readings_of(policy, action), ""
    except SealError as error:
        return Readings(), str(error) if action.state == Action.State.WAITING else ""


def _step(viewer: Viewer, action: Action) -> ShownStep:
    """A waiting action is shown as it would run now, which is what the ballot covers."""
    policy = viewer.policy
    tool, now = policy.tools.get(action.tool), binding_of(policy, action.tool)
    binding = now if now and action.state == Action.State.WAITING else action.binding
    mine = may_intervene(policy, viewer.user.username, [action])
    readings, fault = _readings(policy, action) if mine else (Readings(), "")
    preview = preview_of(action) if mine and not fault and action.state == Action.State.WAITING else None
    return ShownStep(
        action=action,
        binding=binding,
        rebound=binding != action.binding,
        description=tool.definition.get("description", "") if tool and binding == now else "",
        only_reads=tool is not None and as_called(policy, tool, action.arguments).spec.mode is Mode.READ,
        mine=mine,
        denial=fault,
        layout=lay_out(tool, action.arguments, readings),
        found=found_in(tool, action.arguments),
        preview=preview_change(readings.preview) if readings.preview else None,
        preview_is_early=preview is not None and is_ahead_of_its_run(action, preview),
        target=readings.target,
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
