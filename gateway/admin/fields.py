"""Form fields for columns that hold JSON."""

from typing import Any

from django import forms

from gateway.models.columns import JsonText
from gateway.policy.values import Json


class LinesField(forms.Field):
    """A list of strings, typed one to a line."""

    widget = forms.Textarea(attrs={"rows": 3, "placeholder": "One to a line"})

    def prepare_value(self, value: list[str] | str | None) -> str:
        return "\n".join(map(str, value)) if isinstance(value, list) else value or ""

    def to_python(self, value: str | None) -> list[str]:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


class MappingField(forms.JSONField):
    """JSON, where an empty box means an empty object."""

    def to_python(self, value: str | None) -> Json:
        parsed = super().to_python(value)
        return {} if parsed is None else parsed


def json_field_options(column: JsonText) -> dict[str, Any]:
    if column.default is list:
        return {"form_class": LinesField, "show_hidden_initial": False}
    options = {"widget": forms.Textarea(attrs={"rows": 4}), "show_hidden_initial": False}
    return options | ({"form_class": MappingField} if column.default is dict else {})
