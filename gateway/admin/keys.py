"""Keys are made, rotated and revoked, and never edited."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import quote
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format

from gateway.admin.base.attempts import attempt_of
from gateway.admin.base.governed import Edit, GovernedAdmin, actor_of
from gateway.admin.base.showing import badge
from gateway.admin.site import site
from gateway.identity.keys import OVERLAP, create_key, last_uses, obstacle_to_rotation, revoke_key, rotate_key
from gateway.identity.principals import key_state
from gateway.models import Key
from gateway.policy.written.durations import parse_duration
from gateway.refusals import Refused
from gateway.registry.changes import Change, key_change
from gateway.registry.in_force import current_policy
from gateway.web.forms.once import SecretPage

_SECRET = "govsite.new_key"


def _is_superuser(request: HttpRequest) -> bool:
    """Whoever holds a key in a person's name has that person's groups and connections."""
    return isinstance(request.user, User) and request.user.is_superuser


def _why_not_rotate(request: HttpRequest, key: Key) -> str:
    keys = current_policy().snapshot.keys
    if key.person and not _is_superuser(request):
        return f"{key.id} is in the name of {key.person}, so only a superuser can rotate it."
    return f"{key.id} is revoked." if key.revoked_at or key.id not in keys else obstacle_to_rotation(keys, key.id)


class KeyForm(forms.ModelForm[Key]):
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"),
        required=False,
        label="Person",
        help_text="In whose name it calls. They must be in one of the groups that may use the agent.",
    )

    def clean_expires_at(self) -> Any:
        expires_at = self.cleaned_data["expires_at"]
        if expires_at and expires_at <= timezone.now():
            raise forms.ValidationError("That time has passed. Choose a later one (in UTC), or leave it empty.")
        return expires_at


class RotationForm(forms.Form):
    overlap = forms.CharField(initial=OVERLAP, help_text="How long the old key still works, such as 1h or 7d, or 0.")

    def clean_overlap(self) -> timedelta:
        try:
            return timedelta(seconds=parse_duration(self.cleaned_data["overlap"]))
        except ValueError as error:
            raise forms.ValidationError(f"{error}.") from None


@admin.register(Key, site=site)
class KeyAdmin(GovernedAdmin[Key]):
    name_field = "id"
    introduction = "A key is shown once, when it is made. One with a person calls in that person's name."
    form = KeyForm
    list_display = ["id", "agent", "person", "label", "status", "last_used", "expires_at", "launcher"]
    list_select_related = ["agent", "consent__user"]
    list_filter = ["agent", ("revoked_at", admin.EmptyFieldListFilter), "launcher"]
    search_fields = ["id", "label", "agent__name", "consent__user__username"]
    readonly_fields = ["status", "person", "created_at", "last_used", "revoked_at", "replaces"]
    actions = ["rotate", "revoke"]
    stopping_actions = ("revoke",)
    change_form_template = "admin/key_form.html"

    def make_change(self, actor: str, summary: str, edit: Edit) -> tuple[Change, HttpResponse]:
        with key_change(actor, summary) as change:
            return change, edit(change)

    def get_fields(self, request: HttpRequest, obj: Key | None = None) -> list[Any]:
        whose = ["user"] if _is_superuser(request) else []
        return ["agent", "label", "launcher", "expires_at", *(self.readonly_fields if obj else whose)]

    def has_change_permission(self, request: HttpRequest, obj: Key | None = None) -> bool:
        return obj is None and super().has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Key | None = None) -> bool:
        return False

    def has_rotate_permission(self, request: HttpRequest) -> bool:
        return self.has_add_permission(request) and self.has_change_permission(request)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if key := context["original"]:
            context["can_rotate"] = self.has_rotate_permission(request) and not _why_not_rotate(request, key)
            live = key.id in current_policy().snapshot.keys or not key.revoked_at
            context["can_revoke"] = self.has_change_permission(request) and live
        return super().render_change_form(request, context, *args, **kwargs)

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Key:
        draft = form.save(commit=False)
        key, request.META[_SECRET] = create_key(
            draft.agent.name,
            actor=actor_of(request),
            person=form.cleaned_data["user"] if _is_superuser(request) else None,
            label=draft.label,
            launcher=draft.launcher,
            expires_at=draft.expires_at,
        )
        return key

    def response_add(self, request: HttpRequest, obj: Key, post_url_continue: str | None = None) -> HttpResponse:
        return self._show_secret(request, obj, request.META.pop(_SECRET))

    def _show_secret(self, request: HttpRequest, key: Key, secret: str) -> HttpResponse:
        context = self.admin_site.each_context(request) | {
            "title": f"New key for {key.agent}",
            "key": key,
            "secret": secret,
            "replaced": Key.objects.filter(id=key.replaces).first(),
            "endpoint": request.build_absolute_uri("/mcp"),
        }
        place = reverse("admin:gateway_key_change", args=[quote(key.id)])
        notice = f"That form has already made {key.id}, which cannot be shown again. If you did not copy it, rotate it."
        return SecretPage(request, "admin/new_key.html", context, place=place, notice=notice)

    def status(self, key: Key) -> str:
        state = key_state(current_policy(), key.id, timezone.now())
        if state == "revoked" and not key.revoked_at:
            return badge("Not in the policy", "off")
        return badge("Valid", "good") if state == "active" else badge(state.capitalize(), "off")

    def last_used(self, key: Key) -> str:
        """A row's page would print a bare time as Python does."""
        used = last_uses([key.id]).get(key.id)
        return date_format(used, "DATETIME_FORMAT") if used else "-"

    @admin.action(description="Rotate the selected key", permissions=["rotate"])
    def rotate(self, request: HttpRequest, keys: QuerySet[Key]) -> HttpResponse:
        if len(keys) != 1:
            raise Refused("Select one key to rotate.")
        old, form = keys[0], RotationForm(request.POST if "overlap" in request.POST else None)
        if why_not := _why_not_rotate(request, old):
            raise Refused(why_not)
        if not form.is_valid():
            context = self.admin_site.each_context(request) | {"title": f"Rotate {old.id}", "key": old, "form": form}
            return TemplateResponse(request, "admin/rotate_key.html", context)
        key, secret = rotate_key(old.id, actor=actor_of(request), overlap=form.cleaned_data["overlap"])
        attempt_of(request).change.summary = f"Rotate key {old.id}"
        self.log_change(request, old, f"Replaced by {key.id}.")
        return self._show_secret(request, key, secret)

    @admin.action(description="Revoke selected keys", permissions=["change"])
    def revoke(self, request: HttpRequest, keys: QuerySet[Key]) -> None:
        for key in keys:
            revoke_key(key.id, actor=actor_of(request))
            self.log_change(request, key, "Revoked.")
        attempt_of(request).change.summary = self.summary_of("Revoke", [key.id for key in keys])
        self.message_user(request, f"Revoked: {', '.join(key.id for key in keys)}.")
