"""The admin site: its index, and the way in."""

from contextlib import suppress
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.views.main import ERROR_FLAG
from django.contrib.auth import REDIRECT_FIELD_NAME
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse

from gateway.admin.base.drift import drift_notices
from gateway.registry.in_force import PolicyTampered, current_policy
from gateway.setup.first_steps import first_steps

# The index's headings, and the order under each. A model that is not named here goes under the first.
AREAS = {
    "Policy": ("Server", "Tool", "Scope", "Agent", "Key"),
    "Guards": ("Rule", "Precondition", "Budget", "NamedList"),
    "People": ("User", "Group", "AccessAttempt"),
    "History": ("AuditEntry", "PolicyVersion", "Approval", "Action"),
}


class GovsiteAdmin(admin.AdminSite):
    site_header = site_title = "Govsite admin"
    index_title = "Who can reach what"
    index_template = "admin/overview.html"

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        """There is one login page, so that throttling and single sign-on have one door to guard."""
        if request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied
        return redirect_to_login(request.GET.get(REDIRECT_FIELD_NAME) or reverse("admin:index"))

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        # Django drops a list's filters if it cannot apply one, and says so only by this parameter.
        if ERROR_FLAG in request.GET:
            messages.error(request, "The filter could not be applied, so this is the whole list.")
        # The history must stay readable when the policy is not.
        with suppress(PolicyTampered):
            context["agents_paused"] = current_policy().paused
        return context

    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> TemplateResponse:
        policy = current_policy()
        steps = first_steps(policy)
        overview = {
            "policy_version": policy.version,
            "drift": drift_notices(self, request),
            "done": None if all(steps.values()) else steps,
        }
        return super().index(request, overview | (extra_context or {}))

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        apps = super().get_app_list(request, app_label)
        if app_label:
            return apps
        models = {model["object_name"]: model for app in apps for model in app["models"]}
        areas = {area: [models.pop(name) for name in names if name in models] for area, names in AREAS.items()}
        areas["Policy"].extend(models.values())
        return [
            {"name": area, "app_label": area.lower(), "app_url": f"{reverse('admin:index')}#", "models": members}
            for area, members in areas.items()
            if members
        ]


site = GovsiteAdmin()
