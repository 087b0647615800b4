"""What a vote posts, from a request's page or from the inbox."""

import re

from django import forms
from django.http import QueryDict

from gateway.runtime.approvals import votes


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(
        choices=[("approve", "Approve"), ("reject", "Reject")],
        error_messages=dict.fromkeys(("required", "invalid_choice"), "Choose Approve or Reject."),
    )
    note = forms.CharField(
        required=False,
        max_length=votes.LONGEST_NOTE,
        error_messages={"max_length": "The note has %(show_value)d characters. Shorten it to %(limit_value)d."},
    )

    def __init__(self, data: QueryDict) -> None:
        # A browser counts a line break as one character, and sends two.
        self.typed_note = data.get("note", "").replace("\r\n", "\n")
        data = data.copy()
        data["note"] = self.typed_note
        super().__init__(data)

    @property
    def approves(self) -> bool:
        return bool(self.cleaned_data["decision"] == "approve")

    @property
    def problem(self) -> str:
        return " ".join(str(error) for errors in self.errors.values() for error in errors)


class VoteForm(DecisionForm):
    ballot = forms.CharField(error_messages={"required": "The vote did not say what it was about. Vote again."})


class SelectionForm(DecisionForm):
    selected = forms.Field(widget=forms.MultipleHiddenInput, error_messages={"required": "Select a request first."})

    def clean_selected(self) -> dict[str, str]:
        """Each request's ballot, by its id."""
        if not all(re.fullmatch(r"[\w-]{1,24}:\w{64}", each, re.ASCII) for each in self.cleaned_data["selected"]):
            raise forms.ValidationError("The vote did not say what it was about. Select the requests again.")
        return dict(each.split(":") for each in self.cleaned_data["selected"])
