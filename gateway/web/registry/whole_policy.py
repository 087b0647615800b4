"""The whole policy as it stood at one version, to read or to download."""

import json
from dataclasses import dataclass

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.models import PolicyVersion
from gateway.policy.file.export import as_yaml, export, short_form
from gateway.policy.values import Json
from gateway.policy.written.fields import Spec
from gateway.policy.written.sections import FILE_SECTIONS, GUARD_SECTIONS, SECTIONS
from gateway.policy.written.specs import Snapshot
from gateway.registry.past_versions import snapshot_at
from gateway.web.filtering import FilterForm
from gateway.web.roles import Viewer, page

ITEMS_A_PAGE = 40
# What decides comes first. A pin is shown with its tool, and a secret nowhere.
SHOWN = [
    section
    for section in dict.fromkeys((*GUARD_SECTIONS, *reversed(FILE_SECTIONS), *SECTIONS))
    if section not in ("pins", "secrets")
]


@dataclass(frozen=True, kw_only=True)
class Item:
    section: str
    name: str
    text: str
    # Of a tool: its accepted definition, and whether its server served just that.
    definition: str = ""
    pin: str = ""


class Filters(FilterForm):
    section = forms.ChoiceField(required=False, choices=[("", "any"), *((section, section) for section in SHOWN)])
    name = forms.CharField(required=False, max_length=200, label="Name holds")


@require_safe
@page(lambda viewer: viewer.oversees)
def whole(request: HttpRequest, viewer: Viewer, number: int) -> HttpResponse:
    version, form = get_object_or_404(PolicyVersion, version=number), Filters(request.GET)
    context = {"version": version, "form": form, "filtered": form.has_changed(), "next": _next(number)}
    if not form.is_valid():
        return TemplateResponse(request, "pages/whole_policy.html", context, status=400)
    if (snapshot := snapshot_at(version)) is None:
        return TemplateResponse(request, "pages/whole_policy.html", context | {"altered": True})
    found = [
        (section, name)
        for section in SHOWN
        if form.cleaned_data["section"] in ("", section)
        for name in getattr(snapshot, section)
        if form.cleaned_data["name"].casefold() in name.casefold()
    ]
    rows = Paginator(found, ITEMS_A_PAGE).get_page(request.GET.get("page"))
    context |= {
        "rows": rows,
        "items": [_item(snapshot, section, name) for section, name in rows],
        "sizes": [(section, size) for section in SHOWN if (size := len(getattr(snapshot, section)))],
    }
    return TemplateResponse(request, "pages/whole_policy.html", context)


@require_safe
@page(lambda viewer: viewer.oversees)
def download(request: HttpRequest, viewer: Viewer, number: int) -> HttpResponse:
    version = get_object_or_404(PolicyVersion, version=number)
    if (snapshot := snapshot_at(version)) is None:
        return TemplateResponse(request, "pages/whole_policy.html", {"version": version, "altered": True}, status=409)
    saved_as = {"Content-Disposition": f'attachment; filename="policy-{number}.yaml"'}
    return HttpResponse(export(snapshot), content_type="application/yaml", headers=saved_as)


def _next(number: int) -> PolicyVersion | None:
    return PolicyVersion.objects.defer("document").filter(version=number + 1).first()


def _item(snapshot: Snapshot, section: str, name: str) -> Item:
    text = _text(getattr(snapshot, section)[name])
    if section != "tools" or (pin := snapshot.pins.get(name)) is None:
        return Item(section=section, name=name, text=text)
    definition = json.dumps(pin.definition, ensure_ascii=False, indent=2)
    return Item(section=section, name=name, text=text, definition=definition, pin=pin.status)


def _text(value: Spec | tuple[Json, ...] | str) -> str:
    if isinstance(value, Spec):
        keys = {key: each for key, each in short_form(value).items() if key != "digest"}
        return as_yaml(keys).rstrip("\n") if keys else ""
    # A list can be long, and the YAML writer is slow.
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
