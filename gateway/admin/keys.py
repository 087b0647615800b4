"""Keys are made and revoked, and never edited."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone

from gateway.admin.governed import GovernedAdmin, actor_of, attempt_of
from gateway.admin.showing import badge
from gateway.admin.site import site
from gateway.models import Key
from gateway.runtime.keys import create_key, revoke_key
from gateway.runtime.policies import current_policy

_SECRET = "govsite.new_key"


class KeyForm(forms.ModelForm[Key]):
    def clean_expires_at(self) -> Any:
        expires_at = self.cleaned_data["expires_at"]
        if expires_at and expires_at <= timezone.now():
            raise forms.ValidationError("That time has passed. Choose a later one (in UTC), or leave it empty.")
        return expires_at


@admin.register(Key, site=site)
class KeyAdmin(GovernedAdmin[Key]):
    sections = ("keys",)
    name_field = "id"
    introduction = "A key is shown once, when it is made. To replace one, add a key and then revoke the old one."
    form = KeyForm
    list_display = ["id", "agent", "label", "status", "launcher", "created_at", "expires_at"]
    list_filter = ["agent", ("revoked_at", admin.EmptyFieldListFilter), "launcher"]
    search_fields = ["id", "label", "agent__name"]
    readonly_fields = ["status", "created_at", "revoked_at"]
    actions = ["revoke"]

    def get_fields(self, request: HttpRequest, obj: Key | None = None) -> list[Any]:
        return ["agent", "label", "launcher", "expires_at", *(self.readonly_fields if obj else ())]

    def has_change_permission(self, request: HttpRequest, obj: Key | None = None) -> bool:
        return obj is None and super().has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Key | None = None) -> bool:
        return False

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Key:
        draft = form.save(commit=False)
        key, request.META[_SECRET] = create_key(
            draft.agent.name,
            actor=actor_of(request),
            label=draft.label,
            launcher=draft.launcher,
            expires_at=draft.expires_at,
        )
        return key

    def response_add(self, request: HttpRequest, obj: Key, post_url_continue: str | None = None) -> HttpResponse:
        """The secret goes into this one response. A redirect would need it stored somewhere."""
        context = self.admin_site.each_context(request) | {
            "title": f"New key for {obj.agent}",
            "key": obj,
            "secret": request.META.pop(_SECRET),
            "endpoint": request.build_absolute_uri("/mcp"),
        }
        return TemplateResponse(request, "admin/new_key.html", context)

    def status(self, key: Key) -> str:
        held = current_policy().snapshot.keys.get(key.id)
        if held is None:
            return badge("Revoked" if key.revoked_at else "Not in the policy", "off")
        if held.expires_at and held.expires_at <= timezone.now():
            return badge("Expired", "off")
        return badge("Valid", "good")

    @admin.action(description="Revoke selected keys", permissions=["change"])
    def revoke(self, request: HttpRequest, keys: QuerySet[Key]) -> None:
        for key in keys:
            revoke_key(key.id, actor=actor_of(request))
            self.log_change(request, key, "Revoked.")
        attempt_of(request).change.summary = "Revoke keys"
        self.message_user(request, f"Revoked: {', '.join(key.id for key in keys)}.")
