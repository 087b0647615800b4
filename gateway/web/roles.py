"""Who may see what. Pages, their live updates and the socket all ask here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Concatenate, ParamSpec

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.views.decorators.cache import never_cache

from gateway.identity.consents import agents_for
from gateway.models import Action, Allowance, Approval, Consent, Run
from gateway.models.approvals import Actions
from gateway.policy.compiled import Policy
from gateway.policy.controls.approvers import approver_groups
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.tool_list import reachable
from gateway.policy.values import digest
from gateway.policy.written.specs import REQUESTER
from gateway.refusals import NotPermitted, Refused
from gateway.registry.in_force import current_policy
from gateway.registry.pausing import last_pause
from gateway.runtime.approvals.interventions import stands_in
from gateway.runtime.approvals.votes import waiting_for
from gateway.runtime.state.approvers import members_of, put_to

P = ParamSpec("P")


@dataclass(frozen=True, kw_only=True)
class Viewer:
    """A logged-in person and their roles. Whether they may decide a request is for `runtime.votes` to say."""

    user: User
    policy: Policy
    # From the policy's snapshot, so that a membership added from outside shows nothing.
    groups: frozenset[str]
    # Of their own calls or of other people's, and of other people's.
    approver: bool
    approves_others: bool
    auditor: bool
    admin: bool
    # Whether they may use an agent, or have had a key.
    uses_agents: bool

    @property
    def has_role(self) -> bool:
        return self.approver or self.oversees or self.uses_agents

    @property
    def only_uses_agents(self) -> bool:
        return not (self.approves_others or self.oversees)

    @property
    def oversees(self) -> bool:
        """Whether they see the installation's own state, such as its servers."""
        return self.auditor or self.admin

    @property
    def access(self) -> str:
        """Differs once their groups or roles do, so that their open pages can tell."""
        return digest([sorted(self.groups), self.auditor, self.admin])

    @cached_property
    def undecided(self) -> QuerySet[Approval]:
        """The requests that wait for their vote."""
        return waiting_for(self.policy, self.user.username)

    @cached_property
    def to_decide(self) -> int:
        return self.undecided.count()

    @property
    def last_pause(self) -> int | None:
        return last_pause(self.policy.version)

    def own_runs(self) -> QuerySet[Run]:
        """By their account, since a name can pass to someone else."""
        keys = Consent.objects.filter(user=self.user).values("key")
        return Run.objects.filter(key__in=keys) if self.uses_agents else Run.objects.none()

    def own_allowances(self) -> QuerySet[Allowance]:
        return Allowance.objects.filter(person=self.user.username, given_at__gte=self.user.date_joined)

    def approvals(self) -> QuerySet[Approval]:
        """The requests that they may read."""
        if self.auditor:
            return Approval.objects.all()
        return Approval.objects.filter(Exists(self.actions().filter(approval=OuterRef("pk"))))

    def runs(self) -> QuerySet[Run]:
        if self.auditor:
            return Run.objects.all()
        theirs = Action.objects.filter(put_to(self.policy, self.user.username, ever=True), run=OuterRef("pk"))
        return self.own_runs() | Run.objects.filter(Exists(theirs))

    def actions(self) -> Actions:
        if self.auditor:
            return Action.objects.all()
        # A tool can be handed to another group while its requests wait.
        return Action.objects.filter(put_to(self.policy, self.user.username, ever=True) | Q(run__in=self.own_runs()))

    def allowances(self) -> QuerySet[Allowance]:
        """Those that cover a tool of theirs, or calls in their name."""
        if self.auditor:
            return Allowance.objects.all()
        sets = Allowance.objects.order_by().values_list("tools", flat=True).distinct()
        theirs = [tools for tools in sets if not self._tools.isdisjoint(tools)]
        return Allowance.objects.filter(tools__in=theirs) | self.own_allowances()

    @cached_property
    def _tools(self) -> frozenset[str]:
        return frozenset(name for name, spec in self.policy.snapshot.tools.items() if spec.approvers in self.groups)

    def may_open_rollback(self, run: Run) -> bool:
        """Its page then says whether they can."""
        return self.approver or (bool(run.person) and stands_in(self.policy, self.user, run))

    def may_end(self, run: Run) -> bool:
        """An agent loses its labels with its run, so it takes someone who approves every write that it can make."""
        tools = reachable(self.policy, run.agent) if run.agent in self.policy.agents else ()
        groups = {tool.spec.approvers for tool in tools if tool.spec.mode is not Mode.READ}
        rules = (rule.spec for tool in tools for rule in self.policy.guards[tool.name].rules)
        groups.update(rule.approvers for rule in rules if rule.approvers and rule.covers_agent(run.agent))
        in_each = all(self.user.username in members_of(self.policy, group, run) for group in groups)
        return self.user.is_superuser or (bool(groups) and in_each)


def status_of(refusal: Refused) -> int:
    return 403 if isinstance(refusal, NotPermitted) else 409


def viewer_of(user: User) -> Viewer:
    policy = current_policy()
    groups, approving = frozenset(policy.groups_of(user.username)), approver_groups(policy.snapshot)
    agents = agents_for(policy, user.username)
    keys = Consent.objects.filter(user=user).values("key")
    # A group that a rule no longer names counts only while a request waits: searching all of them would be slow.
    approves_others = (
        not groups.isdisjoint(approving)
        or Action.objects.filter(approvers__in=groups, approval__isnull=False).exists()
        or Action.objects.filter(put_to(policy, user.username), state=Action.State.WAITING)
        .exclude(run__key__in=keys)
        .exists()
    )
    return Viewer(
        user=user,
        policy=policy,
        groups=groups,
        approver=approves_others or (REQUESTER in approving and bool(agents)),
        approves_others=approves_others,
        auditor=user.has_perm("gateway.view_auditentry"),
        admin=user.is_superuser or (user.is_staff and user.has_module_perms("gateway")),
        uses_agents=bool(agents) or keys.exists(),
    )


def page(
    admits: Callable[[Viewer], bool] = lambda viewer: True,
) -> Callable[[Callable[Concatenate[HttpRequest, Viewer, P], HttpResponseBase]], Callable[..., HttpResponseBase]]:
    """Makes a view that needs a login, a role, and whatever `admits` asks. View and template get the viewer."""

    def decorate(
        view: Callable[Concatenate[HttpRequest, Viewer, P], HttpResponseBase],
    ) -> Callable[..., HttpResponseBase]:
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
            assert isinstance(request.user, User)
            viewer = viewer_of(request.user)
            if not viewer.has_role:
                return TemplateResponse(request, "pages/no_role.html", status=403)
            if not admits(viewer):
                raise PermissionDenied
            response = view(request, viewer, *args, **kwargs)
            if isinstance(response, TemplateResponse):
                response.context_data = {"viewer": viewer, **(response.context_data or {})}
            return response

        return never_cache(login_required(guarded))

    return decorate
