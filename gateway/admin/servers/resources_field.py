"""The form field for a server's `resources` or `prompts`."""

from typing import Any

from django import forms

from gateway.admin.base.fields import PairsField
from gateway.policy.values import Json

_MASK = "mask."


class ResourcesField(PairsField):
    """Scopes and labels are separated by commas. A mask's fields and patterns, which may hold commas, by lines."""

    widget = forms.Textarea(attrs={"rows": 5, "placeholder": "scopes: read:notes\ntier: 3\nlabels: private"})

    def prepare_value(self, value: Json) -> str:
        if isinstance(value, dict):
            mask = value["mask"] if isinstance(value.get("mask"), dict) else {}
            value = {name: _joined(item, ", ") for name, item in value.items() if name != "mask"}
            value |= {_MASK + name: _joined(items, "\n") for name, items in mask.items() if items}
        return super().prepare_value(value)

    def to_python(self, value: str | None) -> Any:
        settings: dict[str, Json] = {}
        for name, text in super().to_python(value).items():
            if name.startswith(_MASK):
                settings.setdefault("mask", {})[name.removeprefix(_MASK)] = text.splitlines()
            elif name == "mask":
                raise forms.ValidationError("Write a mask as mask.fields and mask.patterns.")
            elif name == "tier":
                settings[name] = forms.IntegerField().clean(text)
            else:
                settings[name] = text.replace(",", " ").split()
        return settings or None


def _joined(item: Json, separator: str) -> str:
    return separator.join(map(str, item)) if isinstance(item, list) else str(item)
