from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from oauth2_provider.models import Application

from gateway.oauth import registration
from gateway.oauth.redirects import destination_of
from tests.oauth.apps import CALLBACK, App, register


@pytest.mark.parametrize(
    ("uri", "destination"),
    [
        ("https://App.Example.com/cb?a=b%20c", "https://app.example.com"),
        ("http://localhost:8123/cb", "http://localhost:8123"),
        ("http://[::1]:8123", "http://[::1]:8123"),
        ("cursor://editor.example/cb", "cursor://editor.example"),
        ("http://app.example.com/cb", None),
        ("http://localhost.example.com/cb", None),
        ("https://app.example.com@other.example/", None),
        ("https://app.example.com\\.other.example/", None),
        ("https://*.example.com/", None),
        ("https://аpp.example.com/", None),
        ("https://app.example.com/#part", None),
        ("https://app.example.com/ https://other.example/", None),
        ("https://app.example.com/\n", None),
        ("https://app.example.com:99999/", None),
        ("https://app.example.com/" + "a" * 500, None),
        ("javascript://app.example.com/%0Aalert(1)", None),
    ],
)
def test_a_code_goes_only_to_https_or_to_this_computer(uri, destination):
    assert destination_of(uri) == destination


def test_a_client_is_registered_as_public_whatever_it_asks_for(site):
    answer = register(token_endpoint_auth_method="client_secret_basic", client_name="A\0\u202e" + "x" * 200)
    assert (answer.status_code, answer.json()["token_endpoint_auth_method"]) == (201, "none")
    assert "client_secret" not in answer.json()
    assert Application.objects.get().name == ("A\\u0000\\u202e" + "x" * 200)[:100]


def test_bad_metadata_is_refused_with_its_cause(site):
    for metadata, status, cause in (
        ({"redirect_uris": []}, 400, "redirect_uris"),
        ({"redirect_uris": [CALLBACK] * 11}, 400, "at most 10"),
        ({"redirect_uris": [CALLBACK, "http://app.example.com/"]}, 400, "must be https"),
        ({"client_name": 5}, 400, "client_name"),
        ({"client_name": "\ud800"}, 400, "The body"),
        ({"grant_types": ["client_credentials"]}, 400, "authorization_code"),
        ({"padding": "x" * 20_000}, 413, "16384 bytes"),
    ):
        answer = register(**metadata)
        assert answer.status_code == status and cause in answer.json()["error_description"]
    client, sound = Client(headers={"host": "localhost"}), f'{{"redirect_uris": ["{CALLBACK}"]}}'
    for body, kind in ((sound, "text/plain"), ("[" * 9000, "application/json"), (b"\xff", "application/json")):
        assert client.post("/oauth/register/", body, content_type=kind).status_code == 400
    assert not Application.objects.exists()


def test_unused_clients_are_bounded_in_rate_number_and_age(site, ada, monkeypatch):
    def age(**delta):
        Application.objects.update(created=F("created") - timedelta(**delta))

    def kept():
        return list(Application.objects.order_by("id").values_list("name", flat=True))

    monkeypatch.setattr(registration, "MOST_UNUSED", 2)
    App(site, "http://localhost", client_name="used").code(ada)
    for name in "abc":
        register(client_name=name)
    assert kept() == ["used", "b", "c"]
    monkeypatch.setattr(registration, "MOST_PER_MINUTE", 3)
    assert register().status_code == 429
    age(days=1)
    register(client_name="d")
    assert kept() == ["used", "d"]
    # As if they had registered while the clock was ahead.
    monkeypatch.setattr(registration, "MOST_PER_MINUTE", 1)
    age(days=-30)
    assert register().status_code == 201
