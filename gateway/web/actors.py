"""Middleware that tells the log who is behind a page's change to an account."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from gateway.identity.account_log import acting_as


def name_the_actor(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        with acting_as(lambda: _actor(request)):
            return respond(request)

    return middleware


def _actor(request: HttpRequest) -> str:
    in_admin = request.resolver_match is not None and request.resolver_match.namespace == "admin"
    return f"{'admin' if in_admin else 'web'}:{request.user.get_username()}"
