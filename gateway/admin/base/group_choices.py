"""Groups are chosen, never typed: a misspelt one would have no members."""

from collections.abc import Collection

from django import forms
from django.contrib.auth.models import Group

from gateway.policy.visible import visible
from gateway.policy.written.specs import REQUESTER
from gateway.registry.in_force import current_policy

_UNKNOWN = {"invalid_choice": "There is no group named %(value)s. Add it under Groups first."}


def offer_approvers(form: forms.BaseForm, *, blank: str = "") -> None:
    """`blank` words the empty choice, if there is one."""
    if field := form.fields.get("approvers"):
        held = form.initial.get("approvers") or field.initial
        choices = [*([("", blank)] if blank else []), *_groups([held] if held else [])]
        form.fields["approvers"] = forms.ChoiceField(
            choices=[*choices, (REQUESTER, f"{REQUESTER} (the call's own person)")],
            required=not blank,
            initial=field.initial,
            help_text=field.help_text,
            error_messages=_UNKNOWN,
        )


def offer_users(form: forms.BaseForm) -> None:
    if field := form.fields.get("used_by"):
        held = form.initial.get("used_by")
        choices = _groups(held if isinstance(held, list) else [])
        form.fields["used_by"] = forms.MultipleChoiceField(
            choices=choices,
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text=field.help_text if choices else "There are no groups to choose from yet.",
            error_messages=_UNKNOWN,
        )


def _groups(held: Collection[object]) -> list[tuple[str, str]]:
    """What the row names stays on offer even if it is gone, so that saving cannot hand it to another group."""
    policy, known = current_policy(), set(Group.objects.values_list("name", flat=True))
    choices = []
    for name in sorted(known.union(map(str, held)) - {REQUESTER}):
        size = len(policy.members(name))
        note = f"{size or 'no'} member{'s' * (size != 1)}" if name in known else "no such group"
        choices.append((name, f"{visible(name)} ({note})"))
    return choices
