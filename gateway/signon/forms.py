"""The forms that take a password or a code."""

from typing import Any

from allauth.core import context
from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.forms import ActivateTOTPForm
from django import forms
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User

from gateway.identity.provider_accounts import account_of
from gateway.identity.second_factors import log_recovery, spend_code
from gateway.models.sealing import SealError, seal, unseal
from gateway.private_names import clear_totp_secret
from gateway.refusals import Refused
from gateway.web.sessions import note_totp

OFFERED_SECRET = "govsite.offered_secret"


class PasswordForm(AuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        # An admin can set a password on any account, and it must be no way round the provider.
        if account_of(user):
            raise forms.ValidationError("This account logs in with single sign-on.")


class GuardedCode(forms.Form):
    """Goes before one of allauth's forms, whose own memory of used and wrong codes is one process's."""

    user: User

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["code"].label = "Code"
        self.fields["code"].widget.attrs.update(inputmode="numeric", placeholder="")

    def clean_code(self) -> str:
        code: str = self.cleaned_data["code"]
        try:
            spend_code(self.user, code, self._is_right)
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None
        except SealError:
            raise forms.ValidationError(
                "Your codes were stored under another encryption key. Ask an operator to run `govsite signon reset`."
            ) from None
        return code

    def _is_right(self) -> bool:
        try:
            super().clean_code()  # type: ignore[misc]
        except forms.ValidationError:
            return False
        return True


class CodeForm(GuardedCode, AuthenticateForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["code"].widget.attrs["autofocus"] = True

    def save(self) -> None:
        if self.authenticator.type == Authenticator.Type.RECOVERY_CODES:
            log_recovery(self.user)
        super().save()
        note_totp(self.user, context.request.session)


class EnrolForm(GuardedCode, ActivateTOTPForm):  # type: ignore[misc]
    secret: str

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # allauth would keep the secret in the session, and so in the database, unencrypted.
        clear_totp_secret(context.request)
        session = context.request.session
        # A reload keeps it, since the app may have scanned it already.
        try:
            self.secret = str(unseal(session[OFFERED_SECRET]))
        except (KeyError, SealError):
            session[OFFERED_SECRET] = seal(self.secret)
