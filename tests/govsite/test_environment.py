import pytest
from django.core.exceptions import ImproperlyConfigured

from govsite import environment

NAME = "GOVSITE_EXAMPLE"


def test_an_unset_or_blank_number_takes_its_default(monkeypatch):
    assert environment.number(NAME, 7) == 7
    monkeypatch.setenv(NAME, " ")
    assert environment.number(NAME, 7) == 7


def test_a_number_from_a_file_with_crlf_is_read(monkeypatch):
    monkeypatch.setenv(NAME, "90\r")
    assert environment.number(NAME, 7, most=90) == 90


@pytest.mark.parametrize("value", ["0", "-1", "91", "1.5", "off", "²", "٣"])
def test_no_value_switches_a_limit_off_or_lifts_it_past_its_ceiling(monkeypatch, value):
    monkeypatch.setenv(NAME, value)
    with pytest.raises(ImproperlyConfigured, match=f"{NAME} is .* from 1 to 90"):
        environment.number(NAME, 7, most=90)


def test_items_are_set_apart_by_commas_or_spaces(monkeypatch):
    monkeypatch.setenv(NAME, "write:a, write:b write:c,")
    assert environment.items(NAME) == ["write:a", "write:b", "write:c"]


@pytest.mark.parametrize(
    ("value", "origin"),
    [("", ""), ("HTTPS://Gov.Example.com:443/", "https://gov.example.com"), ("http://[::1]:8080", "http://[::1]:8080")],
)
def test_an_origin_is_written_as_a_browser_sends_it(monkeypatch, value, origin):
    monkeypatch.setenv(NAME, value)
    assert environment.origin(NAME) == origin


@pytest.mark.parametrize(
    "value", ["example.com", "ftp://example.com", "https://example.com/a", "https://a@example.com"]
)
def test_what_is_not_an_origin_is_refused_by_name(monkeypatch, value):
    monkeypatch.setenv(NAME, value)
    with pytest.raises(ImproperlyConfigured, match=NAME):
        environment.origin(NAME)
