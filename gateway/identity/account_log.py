"""Audit entries for what an account holds outside the policy. To set an approver's password is to vote as them.

Django saves accounts from many places, so these hang on the models' signals. Each entry is appended before its change:
in a governed change they commit together, and elsewhere nothing changes unless the log could be written.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.contrib.auth.models import Group, Permission, User
from django.db.models.signals import m2m_changed, pre_delete, pre_save
from django.dispatch import receiver

from gateway.audit.log import Kind, locked_log
from gateway.policy.values import Json

_FLAGS = {"is_active": "active", "is_staff": "staff", "is_superuser": "superuser"}
_WATCHED = ("username", "password", *_FLAGS)
# Code that names nobody, such as a script in `govsite shell`.
_actor: ContextVar[Callable[[], str]] = ContextVar("account_actor", default=lambda: "python")


@contextmanager
def acting_as(actor: Callable[[], str]) -> Iterator[None]:
    """`actor` is called only if an account changes, so a page that changes none pays nothing."""
    token = _actor.set(actor)
    try:
        yield
    finally:
        _actor.reset(token)


@receiver(pre_save, sender=User)
def _saving(instance: User, update_fields: Collection[str] | None, **_: Any) -> None:
    saved = [name for name in _WATCHED if update_fields is None or name in update_fields]
    if not saved:
        return
    with locked_log():
        old = User.objects.filter(pk=instance.pk).first()
        changed = [name for name in saved if old is None or getattr(old, name) != getattr(instance, name)]
        flags: dict[str, Json] = {word: getattr(instance, name) for name, word in _FLAGS.items() if name in changed}
        if old is None:
            _record(instance, "added", **flags)
            return
        if "username" in changed:
            _record(instance, "renamed", was=old.username)
        if "password" in changed:
            _record(instance, "password")
        if flags:
            _record(instance, "flags", **flags)


@receiver(pre_delete, sender=User)
@receiver(pre_delete, sender=Group)
def _deleting(instance: User | Group, **_: Any) -> None:
    _record(instance, "deleted")


# By name, since the evals' sandbox does without allauth.
@receiver(pre_save, sender="mfa.Authenticator")
def _enrolling(instance: Any, **_: Any) -> None:
    if instance.pk is None:
        _record(instance.user, f"{instance.type}_added")


@receiver(pre_delete, sender="mfa.Authenticator")
def _unenrolling(instance: Any, **_: Any) -> None:
    if instance.type == instance.Type.TOTP:
        _record(instance.user, "totp_removed")


@receiver(m2m_changed, sender=User.user_permissions.through)
@receiver(m2m_changed, sender=Group.permissions.through)
def _permitting(sender: Any, instance: Any, action: str, model: Any, pk_set: set[int] | None, **_: Any) -> None:
    if not action.startswith("pre_"):
        return
    if action == "pre_add":
        others = model.objects.filter(pk__in=pk_set)
    else:
        links = sender.objects.filter(**{instance._meta.model_name: instance})
        others = model.objects.filter(pk__in=links.values(model._meta.model_name))
        others = others if pk_set is None else others.filter(pk__in=pk_set)
    holders, permissions = (others, [instance]) if isinstance(instance, Permission) else ([instance], others)
    if names := sorted(f"{permission.content_type.app_label}.{permission.codename}" for permission in permissions):
        for holder in holders:
            _record(holder, "granted" if action == "pre_add" else "revoked", permissions=names)


def _record(account: User | Group, change: str, **details: Json) -> None:
    whose: dict[str, Json] = {"user": account.username} if isinstance(account, User) else {"group": account.name}
    with locked_log() as log:
        log.append(Kind.ACCOUNT, actor=_actor.get()(), change=change, **(whose | details))
