"""Where someone was going when they were asked to log in."""

from django.contrib.auth.views import RedirectURLMixin
from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme


class Onward(RedirectURLMixin):
    """Django drops an address of over 2,048 characters, and an OAuth client's `state` can be longer than that."""

    request: HttpRequest

    def get_redirect_url(self, request: HttpRequest | None = None) -> str:
        onward = self.request.POST.get("next", self.request.GET.get("next", ""))
        # A query has no say in which site an address leads to.
        place = onward.partition("?")[0]
        safe = url_has_allowed_host_and_scheme(place, self.request.get_host(), require_https=self.request.is_secure())
        return onward if safe else ""
