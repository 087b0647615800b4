"""Only these of allauth's pages exist, under the names by which it finds them. None signs anyone up."""

from allauth.account.views import ReauthenticateView
from allauth.mfa.recovery_codes.views import GenerateRecoveryCodesView
from django.urls import path

from gateway.signon import login, security, sso
from gateway.signon.security import for_local_accounts
from gateway.web.forms.once import repeatable

# Their answers change the session, so another send's would be of no use.
_password = repeatable(login.Password.as_view())
_code = repeatable(login.Code.as_view())
_confirm = repeatable(ReauthenticateView.as_view(template_name="signon/confirm.html"))
_enrol = for_local_accounts(security.Enrol.as_view(), enrolled=False)
_remove = for_local_accounts(security.Remove.as_view(), enrolled=True)
_codes = for_local_accounts(security.RecoveryCodes.as_view(), enrolled=True)
_new_codes = for_local_accounts(GenerateRecoveryCodesView.as_view(template_name="signon/new_codes.html"), enrolled=True)

urlpatterns = [
    path("login/", _password, name="login"),
    path("login/", _password, name="account_login"),
    path("login/code/", _code, name="mfa_authenticate"),
    path("login/sso/", sso.Leave.as_view(), name="sso"),
    path("login/sso/callback/", sso.Return.as_view(), name="sso_callback"),
    path("security/", security.security, name="mfa_index"),
    path("security/confirm/", _confirm, name="account_reauthenticate"),
    path("security/totp/", _enrol, name="mfa_activate_totp"),
    path("security/totp/remove/", _remove, name="mfa_deactivate_totp"),
    path("security/recovery-codes/", _codes, name="mfa_view_recovery_codes"),
    path("security/recovery-codes/new/", _new_codes, name="mfa_generate_recovery_codes"),
]
