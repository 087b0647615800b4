import pytest
from django.core.exceptions import ImproperlyConfigured

from govsite import environment

NAME = "GOVSITE_EXAMPLE"
NOT_DATABASES = ["nonsense", "mysql://u:sesame@h/d", "sqlite:///d", "postgres://u:sesame@h", "postgres://u:sesame@[/d"]
CUT_PASSWORDS = ["postgres://u:sesame/x@h/d", "postgres://u:1/sesame@h/d", "postgres://u:1/d#sesame@h/d"]
NOT_ORIGINS = ["http://[", "http://h:port", "http://h:99999", "http://a b", "http://h#a", "https://:sesame@h"]


@pytest.mark.parametrize(
    ("read", "values"), [(environment.postgresql, NOT_DATABASES + CUT_PASSWORDS), (environment.origin, NOT_ORIGINS)]
)
def test_a_bad_address_is_refused_by_name_and_never_quoted(monkeypatch, read, values):
    for value in values:
        monkeypatch.setenv(NAME, value)
        with pytest.raises(ImproperlyConfigured, match=NAME) as refusal:
            read(NAME)
        assert "sesame" not in str(refusal.value) and refusal.value.__context__ is None


def test_a_database_url_keeps_its_password_and_options(monkeypatch):
    monkeypatch.setenv(NAME, "postgresql://u:a%40b@db.example.com/govsite?sslmode=verify-full\r")
    database = environment.postgresql(NAME)
    assert (database["PASSWORD"], database["OPTIONS"]) == ("a@b", {"sslmode": "verify-full"})


@pytest.mark.parametrize(("name", "value"), [("GOVSITE_DATABASE_URL", "nonsense"), ("GOVSITE_PUBLIC_URL", "http://[")])
def test_a_bad_address_makes_a_command_exit_2(site, name, value):
    done = site.run("keys", "list", env={name: value})
    assert done.returncode == 2 and name in done.stderr and "Traceback" not in done.stderr
