"""A form acts only on what its page showed.

A view puts a `fingerprint` in its context as `on_screen`, and the page's forms send it back.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from gateway.audit.log import Log, locked_log
from gateway.audit.transactions import transact
from gateway.refusals import Refused

ON_SCREEN = "on_screen"


class OutOfDate(Refused):
    """What the page showed has changed since."""


def fingerprint(shown: object) -> str:
    """Keyed, because a user's row holds a password's hash."""
    return salted_hmac(ON_SCREEN, repr(shown), algorithm="sha256").hexdigest()[:32]


def on_screen(request: HttpRequest) -> str | None:
    """A button that shares its form has its own in its address. A script, which was shown nothing, sends none."""
    return request.GET.get(ON_SCREEN, request.POST.get(ON_SCREEN))


@contextmanager
def as_on_screen(request: HttpRequest, now: Callable[[], str], otherwise: str) -> Iterator[None]:
    """Holds the log, so that nothing changes between the comparison and the block."""
    with locked_log():
        if (shown := on_screen(request)) is not None and shown != now():
            raise OutOfDate(otherwise)
        yield


def do_as_on_screen(request: HttpRequest, now: Callable[[], str], otherwise: str, change: Callable[[], object]) -> None:
    """For a change that decides or evaluates, and so may have to leave the lock and begin again."""

    def job(_: Log) -> None:
        with as_on_screen(request, now, otherwise):
            change()

    transact(job)
