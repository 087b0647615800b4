"""Whom a matter concerns. It is asked when a message is queued, and again before each try."""

from functools import cached_property

from django.contrib.auth.models import User

from gateway.notifications.matters import ABOUT_TOOLS, FOR_APPROVERS, Matter
from gateway.policy.compiled import Policy
from gateway.runtime.approvals.votes import waiting_for


class Audience:
    """It keeps its answers, so make a new one for each occasion. With `only`, it considers that person alone."""

    def __init__(self, policy: Policy | None, only: str = "") -> None:
        self._policy = policy
        self._users = User.objects.filter(is_active=True, **({"username": only} if only else {})).order_by("username")
        self._members: dict[tuple[str, ...], list[User]] = {}
        self._inboxes: dict[str, set[str]] = {}

    def people(self, matter: Matter) -> list[User]:
        """Only those who can open the page that it links to. Of approvers, those whose vote it still waits for."""
        if matter.topic in FOR_APPROVERS:
            return [user for user in self._named(matter.approvers) if matter.subject in self._inbox(user.username)]
        if matter.topic in ABOUT_TOOLS:
            return self.admins
        return [user for user in self.admins if user.has_perm("gateway.view_auditentry")]

    def members(self, group: str) -> list[User]:
        return self._named(self._policy.members(group)) if self._policy else []

    def _named(self, names: tuple[str, ...]) -> list[User]:
        if names not in self._members:
            self._members[names] = list(self._users.filter(username__in=names))
        return self._members[names]

    @cached_property
    def admins(self) -> list[User]:
        staff = self._users.filter(is_staff=True) | self._users.filter(is_superuser=True)
        return [user for user in staff if user.has_module_perms("gateway")]

    def _inbox(self, name: str) -> set[str]:
        if self._policy and name not in self._inboxes:
            self._inboxes[name] = set(waiting_for(self._policy, name).values_list("id", flat=True))
        return self._inboxes.get(name, set())
