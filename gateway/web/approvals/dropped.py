"""A vote or an edit from a page that its sender can no longer open. They are told, and shown what they typed."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.utils.cache import add_never_cache_headers

from gateway.web.roles import viewer_of

View = Callable[..., HttpResponseBase]

_TYPED = ("note", "argument-", "others")


def reports_dropped(heading: str) -> Callable[[View], View]:
    """Goes around `page`, which would send them to log in, or turn them away, with no word of what they sent."""

    def decorate(view: View) -> View:
        @wraps(view)
        def reporting(request: HttpRequest, /, **ids: str) -> HttpResponseBase:
            if request.method != "POST":
                return view(request, **ids)
            status = 403
            if isinstance(request.user, User) and viewer_of(request.user).has_role:
                try:
                    with suppress(PermissionDenied):
                        return view(request, **ids)
                except Http404:
                    status = 404
            typed = [text for name, text in request.POST.items() if name.startswith(_TYPED) and text not in ("", "{}")]
            page = TemplateResponse(request, "pages/dropped.html", {"heading": heading, "typed": typed}, status=status)
            add_never_cache_headers(page)
            return page

        return reporting

    return decorate
