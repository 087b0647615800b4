"""Whether a session still stands for its user. Every page and the socket ask, whichever way it logged in."""

import time
from enum import Enum, auto

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.sessions.backends.base import SessionBase

from gateway.identity.provider_accounts import account_of
from gateway.identity.second_factors import removals_of, totp_of

_TOTP = "govsite.totp"
_SIGNED_ON = "govsite.signed_on"


class Standing(Enum):
    GOOD = auto()
    # It may set up an authenticator app, and do nothing else.
    MUST_ENROL = auto()
    ENDED = auto()


def standing_of(user: User, session: SessionBase) -> Standing:
    if account := account_of(user):
        fresh = abs(time.time() - session.get(_SIGNED_ON, 0)) < settings.GOVSITE_OIDC_SESSION_HOURS * 3600
        vouched_for = account.provider == settings.GOVSITE_OIDC.get("issuer") and account.extra_data
        return Standing.GOOD if fresh and vouched_for else Standing.ENDED
    totp = totp_of(user)
    # So enrolling ends the sessions that gave no code, and a removal ends all that came before it.
    if session.get(_TOTP, [None, 0]) != [totp, removals_of(user)]:
        return Standing.ENDED
    return Standing.MUST_ENROL if totp is None and settings.GOVSITE_TOTP_REQUIRED else Standing.GOOD


def note_totp(user: User, session: SessionBase) -> None:
    """This session has given the user's code, or has just changed their enrolment."""
    session[_TOTP] = [totp_of(user), removals_of(user)]


def note_password(user: User, session: SessionBase) -> None:
    """This session has logged in with no code, which is enough only while the user has not enrolled."""
    session[_TOTP] = [None, removals_of(user)]


def note_sign_on(session: SessionBase) -> None:
    session[_SIGNED_ON] = time.time()
