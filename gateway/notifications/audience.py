"""Whom a matter concerns. It is asked when a message is queued, and again before each try."""

from functools import cached_property

from django.contrib.auth.models import User

from gateway.models import Approval
from gateway.notifications.matters import ABOUT_TOOLS, FOR_APPROVERS, Matter
from gateway.policy.compiled import Policy
from gateway.runtime import votes


class Audience:
    """It keeps its answers, so make a new one for each occasion. With `only`, it considers that person alone."""

    def __init__(self, policy: Policy | None, only: str = "") -> None:
        self._policy = policy
        self._users = User.objects.filter(is_active=True, **({"username": only} if only else {})).order_by("username")
        self._groups: dict[str, list[str]] = {}
        self._members: dict[str, list[User]] = {}
        self._inboxes: dict[str, set[str]] = {}

    def people(self, matter: Matter) -> list[User]:
        if matter.topic not in FOR_APPROVERS:
            # Only those who can open the page that it links to.
            sees_all = matter.topic in ABOUT_TOOLS
            return [user for user in self._admins if sees_all or user.has_perm("gateway.view_auditentry")]
        members = {user.username: user for group in self._groups_with_a_say(matter) for user in self.members(group)}
        return [user for name, user in members.items() if matter.subject in self._inbox(name)]

    def groups(self, matter: Matter) -> list[str]:
        """The groups that a request waits for. Other matters have none."""
        return self._groups_with_a_say(matter) if matter.topic in FOR_APPROVERS else []

    def members(self, group: str) -> list[User]:
        if self._policy and group not in self._members:
            self._members[group] = list(self._users.filter(username__in=self._policy.members(group)))
        return self._members.get(group, [])

    @cached_property
    def _admins(self) -> list[User]:
        staff = self._users.filter(is_staff=True) | self._users.filter(is_superuser=True)
        return [user for user in staff if user.has_module_perms("gateway")]

    def _groups_with_a_say(self, matter: Matter) -> list[str]:
        if self._policy and matter.subject not in self._groups:
            actions = Approval(id=matter.subject).actions.only("approval", "tool", "approvers", "quorum")
            self._groups[matter.subject] = list(votes.quorums_of(self._policy, list(actions)))
        return self._groups.get(matter.subject, [])

    def _inbox(self, name: str) -> set[str]:
        if self._policy and name not in self._inboxes:
            self._inboxes[name] = set(votes.waiting_for(self._policy, name).values_list("id", flat=True))
        return self._inboxes.get(name, set())
