"""Telling admins which rows were edited from outside, and how."""

from collections.abc import Collection
from dataclasses import dataclass

from django.apps import apps
from django.contrib.admin import AdminSite
from django.http import HttpRequest
from django.urls import reverse

from gateway.admin.base.showing import diff, without_secrets
from gateway.policy.visible import visible
from gateway.policy.written.sections import SECTIONS
from gateway.registry.changes import Item, drift
from gateway.registry.in_force import current_policy
from gateway.registry.rows import document_of, read_rows


@dataclass(frozen=True)
class Notice:
    item: str
    # Empty when the row has been deleted.
    url: str


def drift_notices(site: AdminSite, request: HttpRequest, sections: Collection[str] | None = None) -> list[Notice]:
    """The drifted items that this person may view."""
    owners = {
        section: owner
        for owner in map(site.get_model_admin, filter(site.is_registered, apps.get_models()))
        for section in getattr(owner, "sections", ())
        if (sections is None or section in sections) and owner.has_view_permission(request)
    }
    notices = []
    for section, name in drift([section for section in SECTIONS if section in owners]):
        owner = owners[section]
        row = owner.model._default_manager.filter(**{getattr(owner, "name_field"): name}).first()  # noqa: B009
        page = f"admin:{owner.opts.app_label}_{owner.opts.model_name}_change"
        notices.append(Notice(visible(f"{section}.{name}"), reverse(page, args=[row.pk]) if row else ""))
    return notices


def drift_diff(items: Collection[Item]) -> str:
    """From the policy in force to the rows, or nothing if these items have not drifted."""
    sections = {section for section, _ in items}
    drifted = [item for item in drift([each for each in SECTIONS if each in sections]) if item in items]
    if not drifted:
        return ""
    old, new = (
        {f"{section}.{name}": document[section].get(name) for section, name in drifted}
        for document in map(without_secrets, (document_of(current_policy().snapshot, sections), read_rows(sections)))
    )
    return diff(old, new)
