"""Scopes. A name never changes, and a scope in use is never deleted, as either would strip a guard from a tool."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from pydantic import TypeAdapter, ValidationError

from gateway.admin.base.governed import GovernedAdmin
from gateway.admin.base.showing import badge, noting_off
from gateway.admin.site import site
from gateway.models import Scope
from gateway.policy.problems import problems_in
from gateway.policy.written.fields import ScopeName


class ScopeForm(forms.ModelForm[Scope]):
    def clean_name(self) -> str:
        # A scope that nothing uses yet is in no snapshot, so the policy's own validation would not see it.
        try:
            return TypeAdapter[str](ScopeName).validate_python(self.cleaned_data["name"])
        except ValidationError as error:
            raise forms.ValidationError([problem.message for problem in problems_in(error)]) from None


@admin.register(Scope, site=site)
class ScopeAdmin(GovernedAdmin[Scope]):
    introduction = "A tool needs scopes, and an agent holds them. No agent can hold a forbidden one."
    form = ScopeForm
    list_display = ["name", "kind", "description", "needed_by", "held_by"]
    search_fields = ["name", "description"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Scope]:
        return super().get_queryset(request).prefetch_related("tools", "agents", "arguments__tool")

    def get_readonly_fields(self, request: HttpRequest, obj: Scope | None = None) -> list[Any]:
        return [*super().get_readonly_fields(request, obj), *(("kind", "needed_by", "held_by") if obj else ())]

    def get_fields(self, request: HttpRequest, obj: Scope | None = None) -> list[Any]:
        return ["name", "description", *(("kind", "needed_by", "held_by") if obj else ())]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, permissions, _ = super().get_deleted_objects(objs, request)
        uses = [f"{scope} is needed by {user}" for scope in objs for user in _needers(scope)]
        uses += [f"{scope} is held by {agent}" for scope in objs for agent in scope.agents.all()]
        return deleted, counts, set() if uses else permissions, uses

    def kind(self, scope: Scope) -> str:
        return badge("Forbidden", "bad") if scope.forbidden else "Grantable"

    def needed_by(self, scope: Scope) -> str:
        return ", ".join(_needers(scope)) or "-"

    def held_by(self, scope: Scope) -> str:
        return ", ".join(noting_off(agent, agent.active) for agent in scope.agents.all()) or "-"


def _needers(scope: Scope) -> list[str]:
    whole = [noting_off(tool, tool.active) for tool in scope.tools.all()]
    return whole + [noting_off(f"{each.tool} ({each.path})", each.tool.active) for each in scope.arguments.all()]
