import pytest

from gateway.upstreams.secrets.sensitivity import secrets_in


@pytest.mark.parametrize("name", ["API_KEY_PROD", "SECRET_KEY_BASE", "BANK_LOGIN", "PGPASSWORD", "X-Auth-User"])
def test_a_value_is_secret_wherever_its_name_says_so(name):
    assert secrets_in(name, "plain words") == {"plain words"}


@pytest.mark.parametrize("name", ["MAX_TOKENS", "TOKEN_FILE", "AUTH_MODE", "KEYBOARD", "AUTHOR"])
def test_a_setting_that_only_mentions_a_secret_is_not_one(name):
    assert secrets_in(name, "plain words") == set()
