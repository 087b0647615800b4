"""Policy versions: who changed what, and when."""

import json

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.models import PolicyVersion
from gateway.policy.values import Json
from gateway.policy.written.specs import Snapshot
from gateway.registry.changes import differences
from gateway.registry.past_versions import snapshot_at
from gateway.web.approvals.diffs import Line, diff
from gateway.web.filtering import unfiltered
from gateway.web.roles import Viewer, page

VERSIONS_A_PAGE = 50
ITEMS_A_PAGE = 20


@require_safe
@page(lambda viewer: viewer.oversees)
@unfiltered()
def versions(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    rows = Paginator(PolicyVersion.objects.defer("document"), VERSIONS_A_PAGE).get_page(request.GET.get("page"))
    return TemplateResponse(request, "pages/versions.html", {"rows": rows})


@require_safe
@page(lambda viewer: viewer.oversees)
def version(request: HttpRequest, viewer: Viewer, number: int) -> HttpResponse:
    this = get_object_or_404(PolicyVersion, version=number)
    previous = PolicyVersion.objects.filter(version=number - 1).first()
    context = {"version": this, "previous": previous}
    old, new = _sections(previous), _sections(this)
    if old is None or new is None:
        altered = [each for each, sections in ((previous, old), (this, new)) if sections is None]
        return TemplateResponse(request, "pages/version.html", context | {"altered": altered})
    rows = Paginator(differences(old, new), ITEMS_A_PAGE).get_page(request.GET.get("page"))
    changes = [
        (f"{section}.{name}", _lines(section, old[section].get(name), new[section].get(name))) for section, name in rows
    ]
    return TemplateResponse(request, "pages/version.html", context | {"rows": rows, "changes": changes})


def _sections(version: PolicyVersion | None) -> dict[str, dict[str, Json]] | None:
    """Through the specs, so that a section or key that is newer than the version does not show as a change."""
    snapshot = snapshot_at(version) if version else Snapshot()
    return None if snapshot is None else snapshot.model_dump(mode="json")


def _lines(section: str, old: Json, new: Json) -> list[Line]:
    if section == "secrets":
        return [Line("gap", "This server's stored secrets change. They are never shown.")]
    if section == "recounts":
        return [Line("gap", "This budget starts a fresh count, as its cost or per changes.")]
    if section == "keys":
        old, new = (key and {name: value for name, value in key.items() if name != "digest"} for key in (old, new))
    return diff(*("" if item is None else json.dumps(item, ensure_ascii=False, indent=2) for item in (old, new)))
