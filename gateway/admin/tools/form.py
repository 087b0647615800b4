"""The form for a tool, with a field for each key of its mask, its contact settings, its undo and its preview."""

from collections.abc import Iterable
from typing import Any

from django import forms

from gateway.admin.base.fields import AliasesField, LinesField, PairsField
from gateway.admin.base.group_choices import offer_approvers
from gateway.models import Tool
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import CallSpec, ContactSpec, MaskSpec, PreviewSpec, UndoSpec

MASK = tuple(f"mask_{key}" for key in MaskSpec.model_fields)
CONTACT = tuple(f"contact_{key}" for key in ContactSpec.model_fields)
UNDO = ("undo_tool", "undo_args", "undo_before_tool", "undo_before_args")
PREVIEW = tuple(f"preview_{key}" for key in PreviewSpec.model_fields)
NESTED = ("mask", "contact", "undo", "preview")
_PARTS: dict[str, Iterable[str]] = {
    "mask": MaskSpec.model_fields,
    "contact": ContactSpec.model_fields,
    "undo": UndoSpec.model_fields,
    "undo_before": CallSpec.model_fields,
    "preview": PreviewSpec.model_fields,
}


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
    undo_tool = forms.CharField(
        label="Undone by", required=False, help_text="The write that reverses it. With none, it is irreversible."
    )
    undo_args = PairsField(
        label="Its arguments",
        required=False,
        help_text="One name: expression to a line, over args, result and before, as in content: before.content",
    )
    undo_before_tool = forms.CharField(
        label="Target read by",
        required=False,
        help_text="The read that gives before. Without one, the gateway cannot notice a later edit.",
    )
    undo_before_args = PairsField(
        label="The read's arguments", required=False, help_text="Expressions over args, as in path: args.path"
    )
    preview_tool = forms.CharField(
        label="Previewed by", required=False, help_text="A read whose result the approver sees. The agent never does."
    )
    preview_args = PairsField(
        label="The preview's arguments", required=False, help_text="Expressions over args, as in path: args.path"
    )
    preview_compare = forms.CharField(
        label="Compared with", required=False, help_text="An argument, such as content, to show as a diff against it."
    )

    class Meta:
        widgets = {"read_when": forms.Textarea({"rows": 2})}
        help_texts = {
            "remember": "One name: expression to a line. payees: result.payees.map(p, p.name) fills run.seen.payees."
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        offer_approvers(self)
        for column in NESTED:
            self.initial = {**self.initial, **_flattened(column, getattr(self.instance, column))}

    def clean(self) -> dict[str, Any] | None:
        """The policy's own validation judges the result."""
        for column in NESTED:
            setattr(self.instance, column, self._typed(column))
        return super().clean()

    def _typed(self, name: str) -> Json:
        if name not in _PARTS:
            return self.cleaned_data.get(name)
        typed = {key: self._typed(f"{name}_{key}") for key in _PARTS[name]}
        return {key: value for key, value in typed.items() if value not in forms.Field.empty_values} or None


def _flattened(name: str, stored: Json) -> JsonObject:
    if name not in _PARTS:
        return {name: stored}
    parts = stored.items() if isinstance(stored, dict) else ()
    return {field: value for key, part in parts for field, value in _flattened(f"{name}_{key}", part).items()}
