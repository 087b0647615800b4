"""What every governed form does: it shows the policy's errors, and cannot undo an edit made since it was opened."""

from collections.abc import Callable
from typing import Any

from django import forms

from gateway.admin.base.fields import keep_untouched_text
from gateway.admin.base.findings import placed
from gateway.admin.base.shown_rows import row_fingerprint
from gateway.policy.problems import Problem
from gateway.registry.changes import Item

_STALE = (
    "Someone changed this after you opened the page, so nothing was saved. "
    "Open it again in a new tab, and make your change there."
)


def guarded_form(
    base: Any, problems: list[Problem], items_of: Callable[[Any], set[Item]], also_saved: Callable[[Any], object]
) -> Any:
    class Form(base):  # type: ignore[misc]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            # Taken now, because validation writes what was typed into the instance.
            row = self.instance
            self.stored = "" if row._state.adding else row_fingerprint(row, also_saved(row))
            self.fields["seen"] = forms.CharField(required=False, initial=self.stored, widget=forms.HiddenInput)

        def clean(self) -> Any:
            if self.cleaned_data.get("seen") != self.stored:
                self.add_error(None, _STALE)
            keep_untouched_text(self)
            return super().clean()

        def full_clean(self) -> None:
            super().full_clean()
            for problem in problems:
                self.add_error(*placed(problem, self, items_of(self.instance)))

    return Form
