"""A list's form. Whichever button sends it, its edits are saved, and it acts on rows only as they were shown."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, TypeVar

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME as TICKED
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.template.response import TemplateResponse

from gateway.admin.base.attempts import attempt_of, problems_of
from gateway.admin.base.shown_rows import names_of, refuse_changed, refuse_other_count, rows_on_screen, shown_keys
from gateway.policy.visible import visible
from gateway.web.forms.on_screen import ON_SCREEN

M = TypeVar("M", bound=Model)
# What was typed, by row's key and field.
Edits = dict[str, dict[str, str]]


class ListAdmin(admin.ModelAdmin[M]):
    # Nothing stands in the way of these, not even a change to their rows.
    stopping_actions: Collection[str] = ()

    def list_view(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        view = partial(self._bound_list, request, context)
        if request.method != "POST" or not self.has_view_or_change_permission(request):
            return view()
        sent = request.POST
        try:
            return self._save_and_act(request, sent, view)
        except IncorrectLookupParameters:
            return view()
        finally:
            _resend(request, sent)

    def edits_in(self, sent: QueryDict) -> Edits:
        """Against what was on screen, so that a stale list does not undo other people's changes."""
        edits: Edits = {}
        for name, typed in sent.items():
            prefix, _, field = name.rpartition("-")
            if field in self.list_editable and typed != sent.get(f"initial-{name}", typed):
                edits.setdefault(sent.get(f"{prefix}-{self.opts.pk.name}", ""), {})[field] = str(typed)
        return edits

    def _bound_list(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        response = super().changelist_view(request, context)
        if isinstance(response, TemplateResponse) and (page := response.context_data) and "cl" in page:
            page[ON_SCREEN] = rows_on_screen(page["cl"].result_list, page["cl"].result_count)
        return response

    def _save_and_act(self, request: HttpRequest, sent: QueryDict, view: Callable[[], HttpResponse]) -> HttpResponse:
        edits, saving = self.edits_in(sent), "_save" in sent
        edited = self._rows(request, edits)
        if problems_of(request):
            _resend(request, self._as_saved(request, sent, edits, edited.values()))
            return view()
        refuse_changed(request, edited)
        # Before the edits, which can take a row out of the list's filter.
        action = None if saving else self._with_its_rows(request, sent)
        change, summary = attempt_of(request).change, ""
        if edits or saving:
            _resend(request, self._as_saved(request, sent, edits, edited.values()))
            change.summary = summary = self.summary_of("Change", edited.values())
            if not isinstance(response := view(), HttpResponseRedirect):
                return response
        if action is None:
            if sent.get("action") and TICKED in sent:
                self.message_user(request, "Save does not run the chosen action. Go does.", messages.WARNING)
            return response
        _resend(request, action)
        response = view()
        if summary and summary != change.summary:
            change.summary = f"{summary}. {change.summary}"
        return response

    def summary_of(self, verb: str, rows: Collection[object]) -> str:
        return f"{verb} {self.opts.verbose_name if len(rows) == 1 else self.opts.verbose_name_plural} {names_of(rows)}"

    def _rows(self, request: HttpRequest, keys: Collection[str]) -> dict[str, M | None]:
        try:
            found = {str(row.pk): row for row in self.get_queryset(request).filter(pk__in=list(keys))}
        except (ValueError, ValidationError):
            raise BadRequest("The form names a row that cannot exist.") from None
        return {key: found.get(key) for key in keys}

    def _with_its_rows(self, request: HttpRequest, sent: QueryDict) -> QueryDict:
        """The action's fields, with "select all" spelt out."""
        action, ticked = sent.copy(), sent.getlist(TICKED)
        guarded = sent.get("action") not in self.stopping_actions
        if ticked and forms.BooleanField().to_python(sent.get("select_across")):
            listed = self.get_changelist_instance(request).get_queryset(request)
            action.setlist(TICKED, every := [str(key) for key in listed.values_list("pk", flat=True)])
            ticked = list(shown_keys(request))
            if guarded:
                refuse_other_count(request, len(every))
        if guarded:
            refuse_changed(request, self._rows(request, ticked))
        action["select_across"] = "0"
        return action

    def _as_saved(self, request: HttpRequest, sent: QueryDict, edits: Edits, edited: Iterable[M | None]) -> QueryDict:
        """What Save would send from a fresh list with these edits. Django shows forms beside rows by position."""
        listed = list(self.get_changelist_instance(request).result_list)
        rows = listed + [row for row in edited if row and row not in listed]
        saved = sent.copy()
        saved["_save"], saved["form-TOTAL_FORMS"], saved["form-INITIAL_FORMS"] = "", str(len(rows)), str(len(rows))
        for index, row in enumerate(rows):
            saved[f"form-{index}-{self.opts.pk.name}"] = str(row.pk)
            for field in self.list_editable:
                stored = saved[f"initial-form-{index}-{field}"] = str(getattr(row, field))
                saved[f"form-{index}-{field}"] = edits.get(str(row.pk), {}).get(field, stored)
        return saved

    def response_action(self, request: HttpRequest, queryset: QuerySet[M], *args: Any, **kwargs: Any) -> Any:
        """Django would pass over a ticked row that has since left the list's filter."""
        rows = self.get_queryset(request).filter(pk__in=request.POST.getlist(TICKED))
        attempt_of(request).change.summary = self.summary_of("Change", rows)
        response = super().response_action(request, rows, *args, **kwargs)
        if isinstance(response, TemplateResponse) and response.context_data:
            response.context_data[ON_SCREEN] = rows_on_screen(rows)
        return response

    def get_changelist_formset(self, request: HttpRequest, **kwargs: Any) -> Any:
        formset_class: Any = super().get_changelist_formset(request, **kwargs)
        for name in self.list_editable:
            formset_class.form.base_fields[name].show_hidden_initial = True

        class FormSet(formset_class):  # type: ignore[misc]
            def clean(self) -> None:
                super().clean()
                if problems := problems_of(request):
                    raise forms.ValidationError([f"Nothing was changed. {visible(str(each))}" for each in problems])

        return FormSet


def _resend(request: HttpRequest, fields: Any) -> None:
    """Django's list reads its fields from the request, and does one thing for each set of them."""
    request.POST = fields
