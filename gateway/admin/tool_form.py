"""The form for a tool, with a field for each key of its mask and of its contact settings."""

from typing import Any

from django import forms

from gateway.admin.fields import AliasesField, LinesField
from gateway.models import Tool
from gateway.policy.specs import ContactSpec, MaskSpec

MASK = tuple(f"mask_{key}" for key in MaskSpec.model_fields)
CONTACT = tuple(f"contact_{key}" for key in ContactSpec.model_fields)
_NESTED = {"mask": MASK, "contact": CONTACT}


def _default(key: str) -> dict[str, str]:
    return {"placeholder": str(ContactSpec.model_fields[key].default)}


class ToolForm(forms.ModelForm[Tool]):
    mask_fields = LinesField(label="Masked fields", required=False, help_text="Fields of its results, such as tax_id.")
    mask_patterns = LinesField(
        label="Masked patterns", required=False, help_text="Regular expressions. Agents never see what they match."
    )
    contact_to = forms.CharField(
        label="Recipient argument", required=False, help_text="The tool's argument that says who gets the message."
    )
    contact_text = forms.CharField(
        label="Text argument", required=False, help_text="Agents see gives and asks in place of this argument."
    )
    contact_limit = forms.IntegerField(
        label="Ceiling",
        required=False,
        widget=forms.NumberInput(_default("limit")),
        help_text="How often one person may be interrupted in a window.",
    )
    contact_window = forms.CharField(label="Window", required=False, widget=forms.TextInput(_default("window")))
    contact_bundle = forms.CharField(
        label="Bundle",
        required=False,
        widget=forms.TextInput(_default("bundle")),
        help_text="How long messages gather before they go as one.",
    )
    contact_aliases = AliasesField(
        label="Aliases", required=False, help_text="One person to a line, with all their ids: lead: U01, D07"
    )

    class Meta:
        help_texts = {
            "remember": "One name: expression to a line. payees: result.payees.map(p, p.name) fills run.seen.payees."
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for column in _NESTED:
            if isinstance(stored := getattr(self.instance, column), dict):
                self.initial = {**self.initial, **{f"{column}_{key}": value for key, value in stored.items()}}

    def clean(self) -> dict[str, Any] | None:
        """The policy's own validation judges the result."""
        for column, names in _NESTED.items():
            typed = {name.removeprefix(f"{column}_"): self.cleaned_data.get(name) for name in names}
            given = {key: value for key, value in typed.items() if value not in forms.Field.empty_values}
            setattr(self.instance, column, given or None)
        return super().clean()
