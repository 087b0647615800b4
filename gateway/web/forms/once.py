"""A form acts once, however often it is sent.

Each form that a page shows has a random `once`. A view that changes something answers with a redirect, or with a
`SecretPage`. After either, the same fields from the same person never reach the view again.
"""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib import messages
from django.contrib.messages.storage.base import Message
from django.contrib.messages.storage.cookie import MessageDecoder, MessageEncoder
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin

from gateway.models import SentForm
from gateway.policy.values import JsonObject
from gateway.web.forms.sends import ANSWER_SECONDS, Send

View = TypeVar("View", bound=Callable[..., Any])

ONCE = "once"
_RECEIVED = "govsite_received"
_SENT_ALREADY = "You had already sent that form, so it was not acted on again."
_IN_DOUBT = "You had already sent that form, and it has not been answered. Check what it did before you try again."


class SecretPage(TemplateResponse):
    """Shows a new secret, which a redirect would need stored. A repeat goes to `place`, and is told any `notice`."""

    def __init__(self, request: HttpRequest, template: str, context: dict[str, Any], *, place: str, notice: str = ""):
        super().__init__(request, template, context)
        self.place, self.notice = place, notice


def repeatable(view: View) -> View:
    """Marks a view that must see every send, and is itself safe to send twice."""
    view.repeatable = True  # type: ignore[attr-defined]
    return view


class OnceMiddleware(MiddlewareMixin):
    """Last of all, as it calls the view itself: Django abandons the rest of a request whose browser hangs up."""

    def process_view(
        self, request: HttpRequest, view: Callable[..., HttpResponse], args: Any, kwargs: Any
    ) -> HttpResponse | None:
        if request.method != "POST" or hasattr(view, "repeatable") or not request.user.is_authenticated:
            return None
        if not request.POST.get(ONCE):
            return None
        send = Send([request.user.pk, request.get_full_path(), sorted(request.POST.lists())])
        if earlier := send.claim():
            return _answer_repeat(request, send, earlier)
        # Any other fault may have come after the change, so it leaves the send claimed.
        try:
            response = view(request, *args, **kwargs)
        except (Http404, PermissionDenied):
            send.release()
            raise
        _remember(request, send, response)
        return response


def _remember(request: HttpRequest, send: Send, response: HttpResponse) -> None:
    if isinstance(response, SecretPage):
        send.record({"page": response.render().text}, place=response.place, notice=response.notice)
        _mark_received(response, send)
    elif location := response.get("Location"):
        answer = {"location": location, "messages": json.dumps(_pending_messages(request), cls=MessageEncoder)}
        # Another site's address can hold a secret, such as an OAuth code.
        send.record(answer, place=location if location.startswith("/") else "/home/", notice=_SENT_ALREADY)
    else:
        send.release()


def _answer_repeat(request: HttpRequest, send: Send, earlier: SentForm) -> HttpResponse:
    """A browser drops the answer to the first click of a double click, so the second gets that answer."""
    answer = send.fresh_answer(earlier)
    if answer is None or request.COOKIES.get(_RECEIVED) == send.id:
        messages.warning(request, earlier.notice if earlier.place else _IN_DOUBT)
        response: HttpResponse = HttpResponseRedirect(earlier.place or "/")
    else:
        response = _replay(request, send, answer)
    add_never_cache_headers(response)
    return response


def _replay(request: HttpRequest, send: Send, answer: JsonObject) -> HttpResponse:
    if "page" in answer:
        response = HttpResponse(answer["page"])
        _mark_received(response, send)
        return response
    pending = _pending_messages(request)
    for message in json.loads(answer["messages"], cls=MessageDecoder):
        if message not in pending:
            messages.add_message(request, message.level, message.message)
    location = answer["location"]
    # An OAuth client can have a scheme of its own, which Django's redirect refuses.
    return (
        HttpResponseRedirect(location)
        if location[0] == "/"
        else HttpResponse(status=303, headers={"Location": location})
    )


def _mark_received(response: HttpResponse, send: Send) -> None:
    """A browser that has the cookie has had the secret. Its repeat is a reload, which must not show it again."""
    response.set_cookie(_RECEIVED, send.id, max_age=2 * ANSWER_SECONDS, httponly=True, samesite="Lax")


def _pending_messages(request: HttpRequest) -> list[Message]:
    """Reading them uses them up, so they are put back."""
    pending = list(messages.get_messages(request))
    for message in pending:
        messages.add_message(request, message.level, message.message)
    return pending
