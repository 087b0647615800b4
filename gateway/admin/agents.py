"""Agents, and what each can reach."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from gateway.admin.base.group_choices import offer_users
from gateway.admin.base.switched import SwitchedAdmin
from gateway.admin.site import site
from gateway.models import Agent, Scope
from gateway.policy.controls.tool_list import reachable
from gateway.registry.in_force import current_policy


class AgentForm(forms.ModelForm[Agent]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        offer_users(self)


@admin.register(Agent, site=site)
class AgentAdmin(SwitchedAdmin[Agent]):
    introduction = "An agent is a credential: its scopes, clearance and autonomy decide which tools it sees."
    form = AgentForm
    list_display = ["name", "active", "autonomy", "clearance", "held_scopes", "description"]
    list_filter = ["active", "autonomy", "clearance", ("scopes", admin.RelatedOnlyFieldListFilter)]
    search_fields = ["name", "description", "scopes__name"]
    filter_horizontal = ["scopes"]
    readonly_fields = ["reaches", "its_keys"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        return super().get_queryset(request).prefetch_related("scopes")

    def get_fieldsets(self, request: HttpRequest, obj: Agent | None = None) -> list[Any]:
        return self.with_other_columns(
            [
                (None, {"fields": ["name", "description", "active", *(("reaches", "its_keys") if obj else ())]}),
                ("What it may do", {"fields": ["autonomy", "clearance", "scopes"]}),
                ("Who may use it", {"fields": ["used_by"]}),
                ("Limits", {"fields": ["calls_per_minute", "reset_after", "hold"]}),
            ]
        )

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "scopes":
            forbidden = sorted(settings.GOVSITE_FORBIDDEN_SCOPES)
            kwargs |= {
                "queryset": Scope.objects.exclude(name__in=forbidden),
                "help_text": format_html("No agent can hold {}.", ", ".join(forbidden)),
                "error_messages": {"invalid_choice": "That scope is forbidden, or is gone. Choose from the list."},
            }
        return super().formfield_for_manytomany(db_field, request, **kwargs)

    @admin.display(description="scopes")
    def held_scopes(self, agent: Agent) -> str:
        return ", ".join(map(str, agent.scopes.all())) or "-"

    @admin.display(description="Reaches now")
    def reaches(self, agent: Agent) -> str:
        return ", ".join(tool.name for tool in reachable(current_policy(), agent.name)) or "No tools"

    @admin.display(description="Keys")
    def its_keys(self, agent: Agent) -> str:
        return format_html(
            '<a href="{}?agent__id__exact={pk}">See its keys</a> or <a href="{}?agent={pk}">make one</a>',
            reverse("admin:gateway_key_changelist"),
            reverse("admin:gateway_key_add"),
            pk=agent.pk,
        )
