"""Middleware that puts calls before pages, which share the GIL with them."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from gateway.costs.aside import giving_way


def give_way_to_calls(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        with giving_way():
            return respond(request)

    return middleware
