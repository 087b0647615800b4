"""The form for an HTTP server. What is typed into it may be secret, so a refused form does not send that back."""

from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.core.exceptions import ValidationError

from gateway.models import Server
from gateway.policy.written.specs import STORED, ServerSpec
from gateway.upstreams.secrets.slots import rewrite


class HeadersField(forms.Field):
    """One `Name: value` to a line."""

    widget = forms.Textarea(attrs={"rows": 3, "placeholder": "Authorization: Bearer …", "autocomplete": "off"})

    def prepare_value(self, value: dict[str, str] | None) -> str:
        return "\n".join(f"{name}: {text}" for name, text in (value or {}).items())

    def bound_data(self, data: str | None, initial: dict[str, str] | None) -> dict[str, str]:
        typed = {name: value for name, value in _pairs(data) if name}
        return {name: value if value in (STORED, (initial or {}).get(name)) else "" for name, value in typed.items()}

    def to_python(self, value: str | None) -> dict[str, str]:
        headers: dict[str, str] = {}
        for number, (name, text) in enumerate(_pairs(value), start=1):
            if not name or not text:
                raise ValidationError(
                    f"Write header {number} as Name: value. A value is never shown, so type it again."
                )
            if name.lower() in map(str.lower, headers):
                raise ValidationError(f"{name} is given twice. Keep one.")
            headers[name] = text
        return headers


class AddressField(forms.CharField):
    def bound_data(self, data: str | None, initial: str | None) -> str:
        try:
            return rewrite(ServerSpec.model_construct(url=data or ""), lambda _slot, _value: STORED).url
        except ValueError:
            return ""


class ServerForm(forms.ModelForm[Server]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "url" in self.fields:
            self.fields["url"].required = True

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        # One that the host has set may hold a marker where a secret was.
        if "url" in self.changed_data and not _is_address(url):
            raise ValidationError("Give an address such as https://tools.example.com/mcp or http://localhost:8080/mcp.")
        return url

    class Meta:
        field_classes = {"url": AddressField}
        help_texts = {
            "url": "Such as https://tools.example.com/mcp. Changing it drops the server's secrets and OAuth tokens.",
            "headers": "One Name: value to a line. Values are encrypted and never shown again: leave &lt;stored&gt; "
            "to keep one, and type a new one again if the form is refused. ${NAME} is not expanded here.",
        }


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _pairs(text: str | None) -> list[tuple[str, str]]:
    """A line with no colon could be a bare secret, so it yields neither a name nor a value."""
    lines = (line.partition(":") for line in (text or "").splitlines() if line.strip())
    return [(name.strip(), value.strip()) if colon else ("", "") for name, colon, value in lines]
