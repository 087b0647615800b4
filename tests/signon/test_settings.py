import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from govsite.settings import sign_on

WHOLE = {
    "OIDC_ISSUER": "https://login.example.com/realms/staff/",
    "OIDC_CLIENT_ID": "govsite",
    "OIDC_CLIENT_SECRET": "a-synthetic-secret",
    "OIDC_GROUPS": '{"cn=ops, dc=example": "approvers"}',
}


def read(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"GOVSITE_{name}", value)
    return runpy.run_path(sign_on.__file__)


def test_both_are_off_until_they_are_set(monkeypatch):
    unset, whole = read(monkeypatch, {}), read(monkeypatch, WHOLE | {"TOTP": "required"})
    assert (unset["GOVSITE_OIDC"], unset["GOVSITE_TOTP_REQUIRED"], whole["GOVSITE_TOTP_REQUIRED"]) == ({}, False, True)
    assert whole["GOVSITE_OIDC"]["issuer"] == "https://login.example.com/realms/staff"
    assert whole["GOVSITE_OIDC"]["groups"] == {"cn=ops, dc=example": ["approvers"]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OIDC_ISSUER", ""),
        ("OIDC_ISSUER", "http://login.example.com"),
        ("OIDC_ISSUER", "https://login.example.com/.well-known/openid-configuration"),
        ("OIDC_ISSUER", "https://user:a-synthetic-secret@login.example.com"),
        ("OIDC_ISSUER", "https://[login"),
        ("OIDC_CLIENT_SECRET", ""),
        ("OIDC_GROUPS", ""),
        ("OIDC_GROUPS", "ops=approvers"),
        ("OIDC_GROUPS", '{"": "approvers"}'),
        ("OIDC_GROUPS", '{"ops": ["approvers ", 1]}'),
        ("OIDC_SESSION_HOURS", "0"),
        ("TOTP", "true"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(monkeypatch, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"GOVSITE_{name}") as error:
        read(monkeypatch, WHOLE | {name: value})
    assert "a-synthetic-secret" not in str(error.value)
