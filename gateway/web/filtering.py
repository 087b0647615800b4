"""The form behind every list's filters."""

from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict


class FilterForm(forms.Form):
    """A list that passed over a filter would look like an answer to it. So one that it cannot apply is an error."""

    # The page's other parameters.
    besides: tuple[str, ...] = ("page",)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"label_suffix": "", **options})

    def clean(self) -> dict[str, Any]:
        lists = self.data.lists() if isinstance(self.data, MultiValueDict) else ((n, [v]) for n, v in self.data.items())
        given = {name: set(filter(None, values)) for name, values in lists if name not in self.besides}
        if unknown := [name for name, values in given.items() if values and name not in self.fields]:
            known = ", ".join(field.name for field in self.visible_fields())
            self.add_error(None, f"This list has no filter {unknown[0][:40]!r}. It has: {known}.")
        for name, values in given.items():
            if len(values) > 1 and name in self.fields:
                self.add_error(name, "Give it only once.")
        return self.cleaned_data
