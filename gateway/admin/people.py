"""Users and groups. Who is in a group is part of the policy, because groups decide requests."""

from typing import Any

from axes.admin import AccessAttemptAdmin
from axes.models import AccessAttempt
from django.contrib import admin, messages
from django.contrib.auth import admin as auth
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, Permission, User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from gateway.admin.base.governed import GovernedAdmin
from gateway.admin.base.showing import noting_off
from gateway.admin.base.switched import SwitchedAdmin
from gateway.admin.people_forms import GroupForm, NewUserForm, PasswordForm, UserForm
from gateway.admin.site import site
from gateway.identity import people
from gateway.identity.provider_accounts import account_of
from gateway.identity.second_factors import totp_of
from gateway.models import ServerGrant
from gateway.refusals import Refused
from gateway.registry.changes import Item
from gateway.registry.in_force import current_policy

_HASHED = "govsite.hashed"

# Deleting a row here lifts a login lock-out.
site.register(AccessAttempt, AccessAttemptAdmin)


@admin.register(User, site=site)
class UserAdmin(SwitchedAdmin[User], auth.UserAdmin[User]):
    name_field = "username"
    active_field = "is_active"
    introduction = "Only the approvers that a tool or a rule names decide its requests. Being an admin is not enough."
    form, add_form, change_password_form = UserForm, NewUserForm, PasswordForm
    list_display = [
        "username",
        "is_active",
        "member_of",
        "audits",
        "is_staff",
        "is_superuser",
        "logs_in_with",
        "last_login",
    ]
    list_filter = ["is_active", "groups", "is_staff", "is_superuser"]
    readonly_fields = ["last_login", "date_joined", "logs_in_with"]
    add_fieldsets = (*auth.UserAdmin.add_fieldsets, ("Roles", {"fields": ["groups", "auditor", "email"]}))

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None:
            return self.add_fieldsets
        auditor = "auditor" if self.has_change_permission(request, obj) else "audits"
        return [
            (None, {"fields": ["username", "password", "logs_in_with"]}),
            ("Personal info", {"fields": ["first_name", "last_name", "email"]}),
            ("Roles", {"fields": ["is_active", auditor, "is_staff", "is_superuser", "groups", "user_permissions"]}),
            ("Important dates", {"fields": ["last_login", "date_joined"]}),
        ]

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.POST.get("password1") and self.has_add_permission(request):
            request.META[_HASHED] = make_password(request.POST["password1"])
        return super().add_view(request, *args, **kwargs)

    def get_form(self, request: HttpRequest, obj: User | None = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        form.hashed = request.META.get(_HASHED, "")
        return form

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        audits = Exists(people.auditors().filter(pk=OuterRef("pk")))
        return super().get_queryset(request).prefetch_related("groups").annotate(audits=audits)

    def items_of(self, row: User) -> set[Item]:
        """The groups whose membership in force is not what this person's row says."""
        held = {group for group, members in current_policy().snapshot.groups.items() if row.username in members}
        listed = set(
            User.groups.through.objects.filter(user=row.pk, user__is_active=True).values_list("group__name", flat=True)
        )
        return {("groups", group) for group in held ^ listed}

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and _outranks(obj, request))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if "auditor" in form.changed_data:
            people.set_auditor(form.instance, held=form.cleaned_data["auditor"])
        _refuse_higher_rank(form.instance, request)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        """Whoever sets it can log in, make a key, and so call with that person's own credentials."""
        assert isinstance(request.user, User)
        user = self.get_object(request, id)
        guarded = user and user != request.user and ServerGrant.objects.filter(user=user).exists()
        if guarded and self.has_change_permission(request, user) and not request.user.is_superuser:
            why = f"{user} has connected accounts of their own, so only a superuser can set their password."
            self.message_user(request, why, messages.ERROR)
            return redirect("admin:auth_user_change", id)
        return super().user_change_password(request, id, form_url)

    def save_row(self, request: HttpRequest, row: User) -> None:
        _refuse_higher_rank(row, request)
        if row.pk == request.user.pk and not (row.is_active and row.is_staff):
            raise Refused("You would lock yourself out. Ask another admin to do this.")
        people.keep_a_superuser(row)
        super().save_row(request, row)

    def member_of(self, user: User) -> str:
        return ", ".join(map(str, user.groups.all())) or "-"

    @admin.display(description="auditor", boolean=True)
    def audits(self, user: Any) -> bool:
        return bool(user.audits)

    def logs_in_with(self, user: User) -> str:
        if account_of(user):
            return "Single sign-on, which sets the mapped groups and roles"
        return "Password and authenticator app" if totp_of(user) else "Password"


@admin.register(Group, site=site)
class GroupAdmin(GovernedAdmin[Group], auth.GroupAdmin):
    introduction = "Each tool names the group whose members decide its requests."
    form = GroupForm
    list_display = ["name", "people", "decides"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return super().get_queryset(request).prefetch_related("user_set")

    def get_fieldsets(self, request: HttpRequest, obj: Group | None = None) -> list[Any]:
        members = "members" if self.has_change_permission(request, obj) or obj is None else "people"
        return [
            (None, {"fields": ["name", members]}),
            ("Permissions (approvers need none)", {"fields": ["permissions"], "classes": ["collapse"]}),
        ]

    def has_change_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and _outranks(obj, request))

    def also_saved(self, row: Group) -> object:
        return sorted(row.user_set.values_list("pk", flat=True))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.instance.user_set.set(form.cleaned_data["members"])
        _refuse_higher_rank(form.instance, request)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, permissions, protected = super().get_deleted_objects(objs, request)
        uses = [f"{group} decides {tool}" for group in objs for tool in _decided_by(group)]
        agents = current_policy().snapshot.agents
        # A later group of the same name would have the agent.
        uses += [f"{group} may use {name}" for group in objs for name in agents if group.name in agents[name].used_by]
        return deleted, counts, permissions, [*protected, *uses]

    @admin.display(description="members")
    def people(self, group: Group) -> str:
        return ", ".join(sorted(user.username for user in group.user_set.all() if user.is_active)) or "-"

    def decides(self, group: Group) -> str:
        return ", ".join(_decided_by(group)) or "-"


def _outranks(account: User | Group, request: HttpRequest) -> bool:
    """Whether it holds a permission that the admin lacks. Django read the admin's own before this request's changes."""
    assert isinstance(request.user, User)
    if request.user.is_superuser:
        return False
    if isinstance(account, User) and account.is_superuser:
        return True
    holds = Q(group=account.pk) if isinstance(account, Group) else Q(user=account.pk) | Q(group__user=account.pk)
    held = Permission.objects.filter(holds).values_list("content_type__app_label", "codename") if account.pk else ()
    return not request.user.has_perms([f"{app}.{codename}" for app, codename in held])


def _refuse_higher_rank(account: User | Group, request: HttpRequest) -> None:
    if _outranks(account, request):
        raise Refused(f"{account} would hold a permission that you do not. Ask a superuser to do this.")


def _decided_by(group: Group) -> list[str]:
    policy = current_policy()
    tools = [(name, tool.active) for name, tool in policy.tools.items() if tool.spec.approvers == group.name]
    rules = [(f"rule {n}", rule.active) for n, rule in policy.snapshot.rules.items() if rule.approvers == group.name]
    return [noting_off(name, active) for name, active in tools + rules]
