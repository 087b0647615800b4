"""Accounts of the sign-on provider. Each is found by issuer and subject alone, never by its name or email.

A `SocialAccount` ties the subject to a user. Its `extra_data` holds no claims, only what the provider gave at
`last_login`, so that this can be taken away even after the settings have stopped naming it.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.utils import timezone

from gateway.audit.log import Kind, locked_log
from gateway.identity.account_log import acting_as
from gateway.identity.consents import revoke_consents
from gateway.identity.people import set_auditor
from gateway.identity.second_factors import remove_totp
from gateway.refusals import NotPermitted, Refused
from gateway.registry.changes import Change, governed_change
from gateway.registry.in_force import policy_at

# Govsite's `groups` and `roles`. One that gives nothing is empty.
Grant = dict[str, list[str]]

_LONGEST_SUBJECT = SocialAccount._meta.get_field("uid").max_length


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What the provider says of someone who has just logged in there."""

    subject: str
    # What a new account could be called, best first.
    names: tuple[str, ...]
    email: str
    groups: frozenset[str]


def account_of(user: User) -> SocialAccount | None:
    return SocialAccount.objects.filter(user=user).first()


def admit(identity: Identity) -> User:
    """Their user, with the groups and roles that the provider now gives. A refused login still takes them away."""
    _check_subject(identity.subject)
    grant = _grant_for(identity.groups)
    with locked_log():
        account = _account_for(identity.subject)
        if account is None and not grant:
            raise _no_group()
        user: User = account.user if account else _new_user(identity)
        with _changing(f"sso:{user.username}", f"Take {user.username}'s groups from the sign-on provider") as change:
            user.email = identity.email
            user.save()
            if account is None:
                account = _link(change, user, identity.subject)
                # The policy may still list an earlier holder of this name, whose row was deleted from outside.
                listed = policy_at(change.log.head).snapshot.groups
                account.extra_data = {"groups": [group for group in listed if user.username in listed[group]]}
            _give(change, account, grant if user.is_active else {})
    if not user.is_active:
        raise NotPermitted(f"The account {user.username} is switched off. An admin of Govsite can switch it on.")
    if not grant:
        raise _no_group()
    return user


def hand_over(user: User, subject: str, *, actor: str) -> None:
    """Makes an account the provider's. It loses its password, and has the mapped groups again at its next login."""
    if not settings.GOVSITE_OIDC:
        raise Refused("Single sign-on is not set up. Set GOVSITE_OIDC_ISSUER and its companions first.")
    _check_subject(subject)
    with _changing(actor, f"Hand {user.username} over to the sign-on provider") as change:
        if (other := _account_for(subject)) and other.user != user:
            raise Refused(f"That subject is already {other.user.username}. Delete that user in the admin first.")
        remove_totp(user, actor=actor)
        user.set_unusable_password()
        user.save(update_fields=["password"])
        _give(change, _link(change, user, subject), {})


def lapse_unconfirmed() -> None:
    """Someone who has left never logs in again, so what the provider gave them must run out by itself."""
    cutoff = timezone.now() - timedelta(days=settings.GOVSITE_OIDC_LAPSE_DAYS)
    stale = SocialAccount.objects.filter(last_login__lt=cutoff).exclude(extra_data={})
    if stale.exists():
        with _changing("sign-on", "Take away groups that the sign-on provider has not confirmed") as change:
            for account in stale.select_related("user"):
                _give(change, account, {})


@contextmanager
def _changing(actor: str, summary: str) -> Iterator[Change]:
    with governed_change(actor, summary) as change, acting_as(lambda: actor):
        yield change


def _check_subject(subject: str) -> None:
    if not (0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
        raise Refused(f"A subject must have 1 to {_LONGEST_SUBJECT} printable characters.")


def _no_group() -> NotPermitted:
    return NotPermitted(
        "The provider lists you in no group that may use Govsite. Ask to be added to one. If you are in one, "
        f"the provider must send it in the claim {settings.GOVSITE_OIDC['groups_claim']}."
    )


def _account_for(subject: str) -> SocialAccount | None:
    return SocialAccount.objects.filter(provider=settings.GOVSITE_OIDC["issuer"], uid=subject).first()


def _grant_for(theirs: Collection[str]) -> Grant:
    groups = {ours for group in theirs for ours in settings.GOVSITE_OIDC["groups"].get(group, ())}
    roles = {role for role, group in settings.GOVSITE_OIDC["roles"].items() if group in theirs}
    return {"groups": sorted(groups), "roles": sorted(roles)} if groups or roles else {}


def _new_user(identity: Identity) -> User:
    # Letters of other scripts could pass for a colleague's name in the log.
    for name in filter(str.isascii, identity.names):
        with suppress(ValidationError):
            user = User(username=name)
            user.set_unusable_password()
            user.clean_fields()
            if User.objects.filter(username__iexact=name).exists():
                raise NotPermitted(
                    f"Another account is named {name}. If it is yours, an operator can hand it over with "
                    f"`govsite signon link`. Tell them your subject: {identity.subject}"
                )
            return user
    raise Refused("The provider gave no preferred_username or email that can be a user's name.")


def _link(change: Change, user: User, subject: str) -> SocialAccount:
    issuer = settings.GOVSITE_OIDC["issuer"]
    change.log.append(
        Kind.ACCOUNT, actor=change.actor, change="linked", user=user.username, issuer=issuer, subject=subject
    )
    account, _ = SocialAccount.objects.update_or_create(user=user, defaults={"provider": issuer, "uid": subject})
    account.user = user
    return account


def _give(change: Change, account: SocialAccount, grant: Grant) -> None:
    """The provider decides all that the settings name, and all that it gave before. The rest is the admins'."""
    user, before, provider = account.user, account.extra_data, settings.GOVSITE_OIDC
    for group in sorted(set(before.get("groups", ())).union(*provider.get("groups", {}).values())):
        _set_membership(change, user, group, member=group in grant.get("groups", ()))
    for role in sorted({*before.get("roles", ()), *provider.get("roles", ())}):
        _set_role(user, role, held=role in grant.get("roles", ()))
    if not grant:
        # A group that an admin gave would otherwise keep the apps of someone who has left working.
        revoke_consents(user, actor=change.actor)
    account.extra_data = grant
    account.save()


def _set_membership(change: Change, user: User, name: str, *, member: bool) -> None:
    in_force = policy_at(change.log.head).snapshot.groups.get(name, ())
    if member == (user.username in in_force) == user.groups.filter(name=name).exists():
        return
    members = Group.objects.get_or_create(name=name)[0].user_set
    # The whole group goes into the policy with nobody looking, so a member added from outside must not go with it.
    members.remove(user, *members.filter(is_active=True).exclude(username__in=in_force))
    if member:
        members.add(user)
    change.adopted.add(("groups", name))


def _set_role(user: User, role: str, *, held: bool) -> None:
    if role == "admin":
        user.is_staff = user.is_superuser = held
        user.save(update_fields=["is_staff", "is_superuser"])
        return
    set_auditor(user, held=held)
