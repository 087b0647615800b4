"""Waiting requests as the inbox shows them: by run, in order, and each with whether it can be decided from there."""

from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, takewhile

from django.core.paginator import Page, Paginator
from django.db.models import Prefetch, QuerySet

from gateway.models import Action, Approval, Run
from gateway.runtime.approvals import batches, votes
from gateway.runtime.approvals.interventions import may_intervene
from gateway.runtime.state import ballots, holds
from gateway.runtime.wording.requests import can_be_decided
from gateway.web.approvals.glances import Glance, glance_at
from gateway.web.approvals.origins import Origins, origins_of
from gateway.web.approvals.steps import ShownStep, steps_of
from gateway.web.roles import Viewer

PAGE_SIZE = batches.MOST_AT_ONCE


@dataclass(slots=True, kw_only=True)
class Row:
    approval: Approval
    actions: list[Action]
    glance: Glance
    origins: Origins = field(default_factory=Origins)
    # Counted from 1, among the requests of its run that are in the list.
    place: int
    tallies: list[ballots.Tally]
    # Whether an earlier request of its run waits, and is not on this page.
    behind_unlisted: bool
    # Whether the viewer has a say in it.
    decides: bool
    # Its box's value: the request's id and ballot. Or else why it has no box.
    choice: str = ""
    obstacle: str = ""
    step: ShownStep | None = None
    agent_has_gone: bool = False
    # Whether it would go on waiting after the viewer's approval.
    needs_others: bool = False


@dataclass(frozen=True, slots=True)
class Group:
    run: Run
    rows: list[Row]

    @property
    def selectable(self) -> int:
        return sum(bool(row.choice) for row in self.rows)


def by_run(approvals: QuerySet[Approval]) -> dict[str, dict[str, int]]:
    """Each run's requests in order, with the entry of each. The run that has waited longest comes first."""
    actions = Action.objects.filter(approval__in=approvals.order_by().values("id")).order_by("seq")
    runs: dict[str, dict[str, int]] = {}
    for approval_id, run_id, seq in actions.values_list("approval", "run", "seq"):
        runs.setdefault(run_id, {}).setdefault(approval_id, seq)
    return runs


def page_by_run(approvals: QuerySet[Approval], number: str | None) -> Page[tuple[str, int]]:
    """Ids, each with its place in its run."""
    listed = [(each, place) for ids in by_run(approvals).values() for place, each in enumerate(ids, start=1)]
    return Paginator(listed, PAGE_SIZE).get_page(number)


def groups_of(viewer: Viewer, places: dict[str, int]) -> list[Group]:
    # One read of the actions and one policy serve both a row and its ballot, so the two cannot differ.
    actions = Prefetch("actions", Action.objects.listed())
    found = Approval.objects.select_related("run").prefetch_related(actions).in_bulk(places)
    waiting = batches.waiting_in({approval.run_id for approval in found.values()})
    groups = []
    for run, approvals in groupby(map(found.__getitem__, places), lambda approval: approval.run):
        behind = set(waiting[run.id]) - set(takewhile(places.__contains__, waiting[run.id]))
        rows = [_row(viewer, each, places[each.id], each.id in behind) for each in approvals]
        origins = origins_of(viewer, run, [row.actions[0] for row in rows])
        for row, each in zip(rows, origins, strict=True):
            row.origins = each
            if row.decides:
                _offer_box(viewer, row)
        groups.append(Group(run, rows))
    return groups


def _row(viewer: Viewer, approval: Approval, place: int, behind_unlisted: bool) -> Row:
    policy, actions = viewer.policy, list(approval.actions.all())
    waiting = can_be_decided(approval)
    return Row(
        approval=approval,
        actions=actions,
        glance=glance_at(policy, actions[0], mine=may_intervene(policy, viewer.user.username, actions[:1])),
        place=place,
        tallies=ballots.tallies(policy, approval),
        behind_unlisted=behind_unlisted,
        decides=waiting and votes.may_decide(policy, viewer.user.username, approval),
    )


def _offer_box(viewer: Viewer, row: Row) -> None:
    approval, policy = row.approval, viewer.policy
    row.obstacle = _obstacle(viewer, row)
    if not row.obstacle:
        (row.step,) = steps_of(viewer, approval, [row.origins])
        row.obstacle = _only_its_page_shows(row.step)
    if not row.obstacle:
        row.choice = f"{approval.id}:{ballots.ballot(approval, policy)}"
        counts = partial(ballots.counts_in, policy, viewer.user.username, approval=approval)
        row.needs_others = any(len(tally.voters) + counts(tally.group) < tally.quorum for tally in row.tallies)
        agent = policy.snapshot.agents.get(approval.agent)
        row.agent_has_gone = bool(agent and agent.hold) and not holds.on_approval(approval.id).exists()


def _obstacle(viewer: Viewer, row: Row) -> str:
    name = viewer.user.username
    if any(name in tally.voters for tally in row.tallies):
        return "You have approved it."
    if ballots.is_own_call(viewer.policy, name, row.approval):
        return "It was made in your name, so someone else must approve it."
    if row.approval.plan or len(row.actions) > 1:
        return "A plan is decided on its own page."
    if row.actions[0].preparing:
        return "The gateway is still reading what it would change."
    return "" if row.glance.whole and not row.glance.previewed else "Only its own page shows all of it."


def _only_its_page_shows(step: ShownStep) -> str:
    warnings = {
        "As things stand, the policy would refuse it.": step.denial,
        "Its tool or server has changed since the agent asked.": step.rebound,
        "The same thing just ran.": step.action.repeat_of_id,
        "An approver has edited it.": step.action.edited_by,
        "It would go over a budget.": any(cost.over for cost in step.costs),
        "Only its own page shows what is there now.": step.target,
        "Its addresses, accounts and links could not all be traced here.": step.origins.partial,
    }
    return next((warning for warning, holds_here in warnings.items() if holds_here), "")
