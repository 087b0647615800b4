"""Lists' filters. A list that passed over one would look like an answer to it, so that is an error."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from django import forms
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.datastructures import MultiValueDict

P = ParamSpec("P")
View = Callable[Concatenate[HttpRequest, P], HttpResponse]


class FilterForm(forms.Form):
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


def unfiltered(*besides: str) -> Callable[[View[P]], View[P]]:
    """For the view of a list that has no filters, and no parameters but `page` and these."""

    def decorate(view: View[P]) -> View[P]:
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
            for name, values in request.GET.lists():
                if any(values) and name not in ("page", *besides):
                    return TemplateResponse(request, "pages/no_filter.html", {"name": name}, status=400)
            return view(request, *args, **kwargs)

        return guarded

    return decorate
