"""The base of every admin page that can change the policy."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import flatten_fieldsets
from django.db import models, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from gateway.admin.base.attempts import ATTEMPT, Attempt, attempt_of, problems_of
from gateway.admin.base.drift import drift_diff, drift_notices
from gateway.admin.base.fields import json_field_options
from gateway.admin.base.findings import short_groups_among, show_warnings
from gateway.admin.base.guarded_form import guarded_form
from gateway.admin.base.listing import ListAdmin, M
from gateway.admin.base.shown_rows import refuse_changed, rows_on_screen
from gateway.models.columns import JsonText
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.visible import visible
from gateway.policy.written.sections import sections_held_by
from gateway.refusals import Refused
from gateway.registry.changes import Change, Item, make_change
from gateway.web.forms.on_screen import ON_SCREEN

Edit = Callable[[Change], HttpResponse]


def actor_of(request: HttpRequest) -> str:
    return f"admin:{request.user.get_username()}"


class GovernedAdmin(ListAdmin[M]):
    """Runs each POST wholly inside a governed change. A subclass lays out its fields."""

    # The snapshot's sections in which a row appears, under the value of `name_field`. By default, as they declare.
    sections: tuple[str, ...] = ()
    name_field = "name"
    # Like the name, these are read-only once the row exists.
    fixed_fields: tuple[str, ...] = ()
    # A sentence above the list.
    introduction = ""
    change_form_template = "admin/governed_form.html"
    change_list_template = "admin/governed_list.html"

    def __init__(self, model: type[M], admin_site: admin.AdminSite) -> None:
        super().__init__(model, admin_site)
        self.sections = self.sections or sections_held_by(self.opts.label)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._governed(request, partial(super().add_view, request, *args, **kwargs), whole_row=True)

    def change_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._governed(request, partial(super().change_view, request, *args, **kwargs), whole_row=True)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._governed(request, partial(super().delete_view, request, *args, **kwargs), has_form=False)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        context = {
            "title": str(self.opts.verbose_name_plural).capitalize(),
            "introduction": self.introduction,
            "drift": partial(drift_notices, self.admin_site, request, self.sections),
        }
        view = partial(self.list_view, request, context | (extra_context or {}))
        return self._governed(request, view, has_form=bool(self.edits_in(request.POST)))

    def _governed(
        self, request: HttpRequest, view: Callable[[], HttpResponse], *, whole_row: bool = False, has_form: bool = True
    ) -> HttpResponse:
        if request.method != "POST":
            return view()
        try:
            return self._attempt(request, view, whole_row, [])
        except (PolicyError, Refused) as error:
            problems = error.problems if isinstance(error, PolicyError) else [Problem((), str(error))]
        if has_form:
            return self._attempt(request, view, whole_row, problems)
        for problem in problems:
            self.message_user(request, f"Nothing was changed. {visible(str(problem))}", messages.ERROR)
        return HttpResponseRedirect(request.get_full_path())

    def _attempt(
        self, request: HttpRequest, view: Callable[[], HttpResponse], whole_row: bool, problems: list[Problem]
    ) -> HttpResponse:
        def edit(change: Change) -> HttpResponse:
            request.META[ATTEMPT] = Attempt(change, whole_row, problems, self.sections)
            return view()

        change, response = self.make_change(actor_of(request), f"Edit {self.opts.verbose_name_plural}", edit)
        if change.version and isinstance(response, HttpResponseRedirect):
            self.message_user(request, f"Policy version {change.version} holds from the next call.")
        for warning in change.warnings:
            if warning.place[:2] in change.adopted:
                self.message_user(request, visible(str(warning)), messages.WARNING)
        for short in short_groups_among(change.adopted) if change.version else ():
            self.message_user(request, visible(str(short)), messages.WARNING)
        return response

    def make_change(self, actor: str, summary: str, edit: Edit) -> tuple[Change, HttpResponse]:
        return make_change(actor, summary, edit)

    def message_user(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        # The policy is validated after the view has announced success, so a message waits for the commit.
        transaction.on_commit(partial(super().message_user, request, *args, **kwargs))

    def items_of(self, row: M) -> set[Item]:
        return {(section, getattr(row, self.name_field)) for section in self.sections}

    def save_model(self, request: HttpRequest, obj: M, form: Any, change: bool) -> None:
        attempt = attempt_of(request)
        if attempt.whole_row:
            attempt.change.summary = f"{'Change' if change else 'Add'} {self.opts.verbose_name} {obj}"
        else:
            self.refuse_unseen_drift(request, obj)
        self.save_row(request, obj)

    def save_row(self, request: HttpRequest, row: M) -> None:
        """Every way of saving ends here. The row is adopted as it then stands."""
        row.save()
        attempt_of(request).change.adopted |= self.items_of(row)

    def refuse_unseen_drift(self, request: HttpRequest, row: M) -> None:
        if self.items_of(row) & attempt_of(request).drifted:
            raise Refused(f"{row} was edited from outside. Open it to see how, and save it there.")

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        return super().render_delete_form(request, context | {ON_SCREEN: rows_on_screen([context["object"]])})

    def delete_model(self, request: HttpRequest, obj: M) -> None:
        refuse_changed(request, {str(obj.pk): obj})
        change = attempt_of(request).change
        change.summary = self.summary_of("Delete", [obj])
        change.adopted |= self.items_of(obj)
        super().delete_model(request, obj)

    def delete_queryset(self, request: HttpRequest, queryset: models.QuerySet[M]) -> None:
        summary = self.summary_of("Delete", queryset)
        for row in queryset:
            self.delete_model(request, row)
        attempt_of(request).change.summary = summary

    def get_readonly_fields(self, request: HttpRequest, obj: M | None = None) -> list[Any]:
        fixed = (self.name_field, *self.fixed_fields) if obj else ()
        return [*super().get_readonly_fields(request, obj), *fixed]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> forms.Field | None:
        options = json_field_options(db_field) if isinstance(db_field, JsonText) else {}
        return super().formfield_for_dbfield(db_field, request, **(options | kwargs))

    def get_form(self, request: HttpRequest, obj: M | None = None, change: bool = False, **kwargs: Any) -> Any:
        form_class: Any = super().get_form(request, obj, change=change, **kwargs)
        return guarded_form(form_class, problems_of(request), self.items_of, self.also_saved)

    def also_saved(self, row: M) -> object:
        """What saving the row's page overwrites or adopts, beside its own editable columns."""
        return None

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if row := context["original"]:
            context["drift_diff"] = partial(drift_diff, self.items_of(row))
            page = context["adminform"]
            shown = set(flatten_fieldsets(page.fieldsets)) - set(page.readonly_fields)
            context["warnings"] = show_warnings(page.form, self.items_of(row), shown)
        return super().render_change_form(request, context, *args, **kwargs)
