"""People's accounts. Membership of a group is policy, so it changes only in a governed change."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.contrib.auth.models import Group, Permission, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from gateway.identity.account_log import acting_as
from gateway.models import Tool
from gateway.policy.visible import visible
from gateway.policy.written.specs import DEFAULT_APPROVERS, REQUESTER
from gateway.refusals import NotFound, Refused
from gateway.registry.changes import governed_change

LONGEST_PASSWORD = 1024


def new_password() -> str:
    """80 random bits, in groups that are easy to type."""
    return secrets.token_bytes(10).hex("-", 2)


def find_person(name: str) -> User:
    user = User.objects.filter(username=User.normalize_username(name)).first()
    if user is None:
        raise NotFound(f"There is no user named {name}. `govsite users list` shows who there is.")
    return user


def check_new_name(name: str) -> None:
    user = User(username=User.normalize_username(name))
    with _refusing(f"{name!r} cannot be a user's name."):
        user.clean_fields(exclude=["password"])
    # Names that differ only in case would pass for one another in the log.
    if taken := User.objects.filter(username__iexact=user.username).first():
        raise Refused(
            f"There is already a user named {taken.username}. Change their groups in the admin, "
            f"or their password with `govsite changepassword {taken.username}`."
        )


def check_email(email: str) -> None:
    with _refusing(f"{email!r} cannot be an email address."):
        User(email=email).clean_fields(exclude=["username", "password"])


def add_person(
    name: str,
    password: str,
    *,
    actor: str,
    groups: Collection[str] = (),
    admin: bool = False,
    auditor: bool = False,
    email: str = "",
) -> User:
    """An admin edits the registry. Only membership of a tool's group makes someone its approver."""
    check_email(email)
    user = User(username=User.normalize_username(name), email=email, is_staff=admin, is_superuser=admin)
    _set_password(user, password)
    with governed_change(actor, f"Add user {user.username}"), acting_as(lambda: actor):
        check_new_name(name)
        user.save()
        user.groups.set([_group(group) for group in groups])
        if auditor:
            set_auditor(user, held=True)
        if admin:
            add_first_group()
    return user


def restore_person(
    user: User, password: str, *, actor: str, groups: Collection[str] = (), admin: bool = False, auditor: bool = False
) -> None:
    """Make an account work with this password, and give it at least these rights."""
    if not user.check_password(password):
        _set_password(user, password)
    user.is_active = True
    if admin:
        user.is_staff = user.is_superuser = True
    with governed_change(actor, f"Restore user {user.username}"), acting_as(lambda: actor):
        user.save()
        user.groups.add(*map(_group, groups))
        if auditor:
            set_auditor(user, held=True)


def switch_person(name: str, *, on: bool, actor: str) -> User:
    """Switching them off ends all that is in their name: see `registry.leaving`."""
    with governed_change(actor, f"Switch {'on' if on else 'off'} {name}"), acting_as(lambda: actor):
        user = find_person(name)
        user.is_active = on
        keep_a_superuser(user)
        user.save(update_fields=["is_active"])
    return user


def add_first_group() -> None:
    """The first admin is to find the group that tools ask by default. An empty group is no part of the policy."""
    if not Tool.objects.exists():
        Group.objects.get_or_create(name=DEFAULT_APPROVERS)


def auditing() -> Permission:
    return Permission.objects.get(content_type__app_label="gateway", codename="view_auditentry")


def auditors() -> QuerySet[User]:
    """Switched on or not. One can be in it twice."""
    permission = auditing()
    return User.objects.filter(
        Q(is_superuser=True) | Q(user_permissions=permission) | Q(groups__permissions=permission)
    )


def set_auditor(user: User, *, held: bool) -> None:
    (user.user_permissions.add if held else user.user_permissions.remove)(auditing())


def keep_a_superuser(user: User) -> None:
    """Call it before the user is saved, in a governed change, so that two superusers cannot each remove the other."""
    if not (user.is_superuser and user.is_staff and user.is_active) and is_only_superuser(user):
        raise Refused(only_superuser(user))


def is_only_superuser(user: User) -> bool:
    return list(_superusers().values_list("pk", flat=True)[:2]) == [user.pk]


def only_superuser(user: User) -> str:
    return (
        f"{user.username} is the only superuser, and nobody else could undo this. "
        "Make another first, in the admin or with `govsite users add NAME --admin`."
    )


def _superusers() -> QuerySet[User]:
    """Those who can open the admin."""
    return User.objects.filter(is_superuser=True, is_staff=True, is_active=True)


def _set_password(user: User, password: str) -> None:
    """Hashing is slow on purpose, so it is done before the log is locked."""
    if len(password) > LONGEST_PASSWORD or "\x00" in password:
        raise Refused(f"A password can have at most {LONGEST_PASSWORD} characters, and no NUL.")
    with _refusing("Choose another password."):
        validate_password(password, user)
    user.set_password(password)


def check_group_name(name: str) -> None:
    if name == REQUESTER:
        raise Refused(f"{name} stands for a call's own person, and has no members. Choose another group.")
    if visible(name).strip() != name:
        raise Refused(f"{name!r} cannot be a group's name: it has an invisible character, or a space at one end.")
    with _refusing(f"{name!r} cannot be a group's name."):
        Group(name=name).clean_fields()


def _group(name: str) -> Group:
    check_group_name(name)
    return Group.objects.get_or_create(name=name)[0]


@contextmanager
def _refusing(lead: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise Refused(" ".join([lead, *error.messages])) from None
