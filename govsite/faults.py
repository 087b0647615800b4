"""The page for a request that failed."""

import sys

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views import defaults


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls this while it handles the exception, also one from middleware, which no middleware would see."""
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        # Rendered without the request, whose user is in the database.
        return HttpResponse(render_to_string("503.html"), status=503, headers={"Retry-After": "5"})
    return defaults.server_error(request)
