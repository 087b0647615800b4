"""Only the gateway's own yes allows, and the key goes nowhere else."""

import pytest

from gateway.hook import connection
from gateway.hook.command import respond
from gateway.hook.events import Failure
from tests.hook.rig import KEY, before, canned
from tests.rig.serving import free_port


def ask():
    return respond("codex", before("codex"))


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        *((200, body, "no decision") for body in ({}, {"allow": "true"}, {"allow": 1}, {"recorded": True})),
        (200, {"allow": True, "arguments": "rm"}, "no decision"),
        *((200, body, "no usable reply") for body in (b"", b"\n\n", b"<html>", b'{"allow": tr', b"true")),
        (200, {"allow": True, "error": "It broke."}, "It broke."),
        (500, {"allow": True}, "HTTP 500"),
        (400, {"error": f"Bearer {KEY}"}, r"Bearer \[key\]"),
        (401, {"error": "No."}, "wrong, expired or revoked"),
    ],
)
def test_a_reply_that_is_no_decision_fails(gateway, status, body, message):
    gateway.says(body, status)
    with pytest.raises(Failure, match=message):
        ask()


def test_a_gateway_that_is_silent_or_down_fails(gateway, monkeypatch):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.05)
    gateway.answering.clear()
    with pytest.raises(Failure, match="timed out"):
        ask()
    gateway.answering.set()
    monkeypatch.setenv("GOVSITE_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(Failure, match="govsite serve"):
        ask()


@pytest.mark.parametrize(("end", "prefix"), [("", ""), ("/", ""), ("/mcp", ""), ("/site/mcp/ ", "/site")])
def test_the_address_is_taken_as_the_relay_takes_it(gateway, monkeypatch, end, prefix):
    monkeypatch.setenv("GOVSITE_URL", gateway.url + end)
    ask()
    assert [request.path for request in gateway.requests] == [f"{prefix}/api/hooks/ask"]


@pytest.mark.parametrize("address", ["", "{}", "ftp://{}", "http://a:secret@{}", "http://{}?secret", "http://{}x"])
def test_a_bad_address_is_refused_and_not_quoted(gateway, monkeypatch, address):
    monkeypatch.setenv("GOVSITE_URL", address.format(gateway.url.removeprefix("http://")))
    with pytest.raises(Failure, match="Set GOVSITE_URL") as failure:
        ask()
    assert gateway.requests == [] and "secret" not in str(failure.value)


def test_the_key_goes_to_no_proxy_and_follows_no_redirect(gateway, monkeypatch):
    with canned() as other:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("no_proxy", "")
        gateway.says({"allow": True}, 307, Location=other.url)
        with pytest.raises(Failure, match="HTTP 307"):
            ask()
    assert other.requests == []


def test_https_needs_a_certificate_that_is_trusted(gateway, monkeypatch, tls):
    with canned(tls) as secure:
        monkeypatch.setenv("GOVSITE_URL", secure.url)
        with pytest.raises(Failure, match="CERTIFICATE_VERIFY_FAILED"):
            ask()
        assert secure.requests == []
        monkeypatch.setenv("SSL_CERT_FILE", tls.certificate)
        assert ask() == {}


def test_the_key_file_comes_before_the_variable(gateway, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GOVSITE_KEY_FILE", "~/key")
    ask()
    (tmp_path / "key").write_text("from-the-file\n")
    ask()
    assert [each.headers["Authorization"] for each in gateway.requests] == [f"Bearer {KEY}", "Bearer from-the-file"]


@pytest.mark.parametrize("key", ["", "two\nlines", "é"])
def test_a_missing_or_malformed_key_fails_unasked(gateway, monkeypatch, key):
    monkeypatch.setenv("GOVSITE_KEY", key)
    with pytest.raises(Failure, match="Put the agent's key in GOVSITE_KEY"):
        ask()
    assert gateway.requests == []
