"""Editing one step's arguments before anyone approves it."""

import json
import re
from itertools import islice

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import prefetch_related_objects
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_http_methods

from gateway.models import Action
from gateway.policy.values import Json, JsonObject, digest, flaw, parse
from gateway.policy.visible import visible
from gateway.refusals import Refused
from gateway.runtime.approvals import edits
from gateway.runtime.approvals.interventions import may_intervene
from gateway.runtime.state import ballots
from gateway.web.approvals.dropped import reports_dropped
from gateway.web.approvals.following import address_of
from gateway.web.approvals.merging import Basis, basis_in, changes, merged
from gateway.web.roles import Viewer, page, status_of

# Django takes 1,000 fields in a request. Further arguments share one.
MOST_FIELDS = 100

_CHANGED = "The request has changed since you opened it. Check the fields below, and save again."


class TextArgument(forms.CharField):
    """A browser sends every line break as CRLF, whatever it was given."""

    def __init__(self, text: str) -> None:
        super().__init__(initial=text, required=False, strip=False, widget=_box(text), help_text="Text")
        self._ending = "\r\n" if "\r\n" in text else "\n"

    @staticmethod
    def can_hold(value: Json) -> bool:
        """A box cannot mark invisible characters, so text that has any is edited as JSON, with escapes."""
        if not isinstance(value, str) or visible(value, keep="\r\n\t") != value:
            return False
        return set(re.findall(r"\r\n|\r|\n", value)) in (set(), {"\n"}, {"\r\n"})

    def clean(self, value: str | None) -> str:
        return re.sub(r"\r\n|\r|\n", self._ending, super().clean(value))


class JsonArgument(forms.CharField):
    """Django's own JSON field takes `null`, `[]` and `{}` for no answer."""

    def __init__(self, value: Json) -> None:
        text = visible(json.dumps(value, ensure_ascii=False, indent=2), keep="\n")
        super().__init__(initial=text, required=False, widget=_box(text), help_text="JSON")

    def clean(self, value: str | None) -> Json:
        try:
            return parse(super().clean(value))
        except (ValueError, RecursionError) as error:
            raise forms.ValidationError(f"This is not JSON: {error}. Text needs double quotes.") from None


class ArgumentsForm(forms.Form):
    ballot = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, arguments: JsonObject, ballot: str) -> None:
        super().__init__(data, initial={"ballot": ballot})
        self._keys = {name: f"argument-{digest(name)[:16]}" for name in islice(arguments, MOST_FIELDS)}
        for name, key in self._keys.items():
            value = arguments[name]
            self.fields[key] = TextArgument(value) if TextArgument.can_hold(value) else JsonArgument(value)
            self.fields[f"omit-{key}"] = forms.BooleanField(required=False)
        self.fields["others"] = JsonArgument(dict(islice(arguments.items(), MOST_FIELDS, None)))

    def rows(self) -> list[tuple[str, forms.BoundField, forms.BoundField]]:
        return [(name, self[key], self[f"omit-{key}"]) for name, key in self._keys.items()]

    def clean_others(self) -> JsonObject:
        others = self.cleaned_data["others"]
        if not isinstance(others, dict):
            raise forms.ValidationError('Give a JSON object, such as {"name": "value"}, or {} for none.')
        if twice := [name for name in self._kept() if name in others]:
            raise forms.ValidationError(f"{visible(twice[0])} has a field of its own. Change it there.")
        return others

    def arguments(self) -> JsonObject:
        others: JsonObject = self.cleaned_data["others"]
        return {name: self.cleaned_data[self._keys[name]] for name in self._kept()} | others

    def _kept(self) -> list[str]:
        return [name for name, key in self._keys.items() if not self.cleaned_data[f"omit-{key}"]]


def _box(text: str) -> forms.Textarea:
    rows = min(text.count("\n") + len(text) // 80 + 1, 20)
    return forms.Textarea({"rows": rows, "class": "code", "spellcheck": "false", "autocapitalize": "off"})


@require_http_methods(["GET", "HEAD", "POST"])
@reports_dropped("Your edit was not saved")
@page()
def edit(request: HttpRequest, viewer: Viewer, approval_id: str, action_id: str) -> HttpResponse:
    approval = get_object_or_404(viewer.approvals(), pk=approval_id)
    # One read of the actions serves both the form and its ballot.
    prefetch_related_objects([approval], "actions")
    if (action := next((each for each in approval.actions.all() if each.id == action_id), None)) is None:
        raise Http404
    if not may_intervene(viewer.policy, viewer.user.username, [action]):
        raise PermissionDenied
    back, ballot = address_of(request, approval), ballots.ballot(approval, viewer.policy)
    if request.method != "POST" and action.state != Action.State.WAITING:
        return redirect(back)

    basis = basis_in(request.POST.get("basis", ""), action)
    form = ArgumentsForm(request.POST if request.method == "POST" else None, basis.shown, ballot)
    context: dict[str, object] = {"approval": approval, "action": action, "back": back}
    status = 200
    if form.is_valid():
        try:
            edits.edit(
                approval.id, action.id, viewer.user, form.arguments(), digest=form.cleaned_data["ballot"], via="web"
            )
        except Refused as refusal:
            context["problem"], status = str(refusal), status_of(refusal)
        else:
            if not viewer.approvals().filter(pk=approval.id).exists():
                messages.success(request, "Your edit is saved. The call now waits for other approvers.")
                return redirect("approvals")
            messages.success(request, "Your edit is saved. It is not a vote: the request still waits.")
            return redirect(back)
        overtaken = form.cleaned_data["ballot"] != ballot and action.state == Action.State.WAITING
        if overtaken and not flaw(form.arguments(), depth=settings.GOVSITE_MAX_JSON_DEPTH):
            both, context["clashes"] = merged(basis.stood, mine=form.arguments(), theirs=action.arguments)
            context |= {"problem": _CHANGED, "their_change": changes(basis.stood, action.arguments)}
            basis, form = Basis(action.arguments, both), ArgumentsForm(None, both, ballot)
    elif form.is_bound:
        context["problem"] = "Open the request again." if "ballot" in form.errors else "Mend the marked fields."
        status = 400
    context |= {"form": form, "basis": basis.packed(action)}
    return TemplateResponse(request, "pages/edit.html", context, status=status)
