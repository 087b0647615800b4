import pytest

from gateway.upstreams.secrets.ordinary_words import texts_to_hide
from gateway.upstreams.secrets.redaction import redact


@pytest.mark.parametrize(
    ("settings", "word", "telling"),
    [
        ({"DATABASE_URL": "postgresql://app:postgres@db/shop"}, "postgres", "postgres://app:postgres@other"),
        ({"argument": "mysql://app:bakery@db/bakery"}, "bakery", "mysql://app:bakery@db/bakery"),
        ({"DB_USER": "bakery", "DB_PASSWORD": "bakery"}, "bakery", "DB_PASSWORD=bakery"),
        ({"NEO4J_PASSWORD": "neo4j"}, "neo4j", '{"NEO4J_PASSWORD": "neo4j"}'),
        ({"DSN": "host=db password=admin"}, "admin", "bad option password=admin"),
    ],
)
def test_an_ordinary_password_is_hidden_only_where_it_is_given_as_one(settings, word, telling):
    hidden = texts_to_hide(settings.items())
    assert redact(f"{word}_query asks {word}", hidden) == f"{word}_query asks {word}"
    assert "[secret]" in redact(telling, hidden)


@pytest.mark.parametrize(
    ("settings", "secret"),
    [
        ({"DATABASE_URL": "postgresql://app:swordfish@db/shop"}, "swordfish"),
        ({"DB_PASSWORD": "postgres2030", "DB_USER": "postgres"}, "postgres2030"),
        ({"API_TOKEN": "sk-synthetic0123456789", "USER": "sk-synthetic0123456789"}, "sk-synthetic0123456789"),
    ],
)
def test_any_other_password_is_hidden_everywhere(settings, secret):
    assert redact(f"it is {secret}", texts_to_hide(settings.items())) == "it is [secret]"
