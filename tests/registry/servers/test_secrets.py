import io
import logging
import sys

import pytest

from gateway.models import Server
from gateway.policy.problems import PolicyError
from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.registry.servers.secrets import split_secrets
from gateway.registry.servers.targets import discover_now, target_of
from gateway.upstreams.secrets.redaction import redact

URL = "https://bank.example/mcp"
SECRET = "synthetic-secret"
TOKEN = "synthetic0123456789abcdef"


def store(previous=None, *, from_host=True, **written):
    spec, sealed = split_secrets(ServerSpec(**written), previous=previous, from_host=from_host)
    return Server(name="bank", secrets=sealed, **spec.model_dump(mode="json"))


def readable(server):
    return {field: getattr(server, field) for field in ("command", "env", "url", "headers")}


def target(server):
    return target_of(server.name, ServerSpec(**readable(server)), server.secrets)


@pytest.mark.parametrize(
    ("written", "secret"),
    [
        ({"command": ["run"], "env": {"API_KEY": SECRET}}, SECRET),
        ({"command": ["run"], "env": {"ANYTHING": TOKEN}}, TOKEN),
        ({"command": ["run"], "env": {"DATABASE": f"postgres://app:{SECRET}@db.example/app"}}, SECRET),
        ({"command": ["run"], "env": {"HEADERS": f'{{"Authorization": "Bearer {SECRET}"}}'}}, SECRET),
        ({"command": ["run"], "env": {"AWS_SECRET_ACCESS_KEY": f"/{SECRET}"}}, f"/{SECRET}"),
        ({"command": ["run", "--api-key", SECRET]}, SECRET),
        ({"command": ["run", f"--password={SECRET}"]}, SECRET),
        ({"command": ["docker", "run", "-e", f"GITHUB_PAT={SECRET}", "image"]}, SECRET),
        ({"command": ["run", "--header", f"Authorization: Bearer {SECRET}"]}, SECRET),
        ({"command": ["run", "--config", f'{{"apiKey":"{SECRET}"}}']}, SECRET),
        ({"command": ["run", f"postgres://app:{SECRET}@db.example/app"]}, SECRET),
        ({"command": ["run", f"{URL}?token={SECRET}"]}, SECRET),
        ({"command": ["run", TOKEN]}, TOKEN),
        ({"command": ["run", f"{TOKEN}=="]}, TOKEN + "=="),
        ({"url": URL, "headers": {"Authorization": f"Bearer {SECRET}"}}, SECRET),
        ({"url": f"{URL}?page=2&apiKey={SECRET}"}, SECRET),
        ({"url": f"https://app:{SECRET}@bank.example/mcp"}, SECRET),
        ({"url": f"https://{SECRET}@bank.example/mcp"}, SECRET),
        ({"url": f"https://bank.example/s/{TOKEN}/mcp"}, TOKEN),
    ],
)
def test_a_secret_is_sealed_reaches_its_server_and_is_redacted(written, secret):
    server = store(**written)
    assert secret not in f"{readable(server)}{server.secrets}"
    reached, spec = target(server), ServerSpec(**written)
    assert readable(reached) == readable(spec)
    assert redact(f"bad credential {secret}.", reached.secrets) == "bad credential [secret]."
    again = store(server, **readable(server))
    assert (readable(again), again.secrets) == (readable(server), server.secrets)
    assert store(server, **written).secrets == server.secrets


def test_ordinary_arguments_stay_readable():
    command = ["npx", "-y", "@modelcontextprotocol/server-filesystem@2026.1.14", "/srv/notes", "--max-tokens", "4096"]
    command += [
        "--token-file",
        "/etc/token",
        "--no-auth",
        "--port=8080",
        "-e",
        "GITHUB_TOKEN",
        f"image@sha256:{'a1' * 32}",
    ]
    assert store(command=command).command == command


def test_harmless_values_are_not_redacted_from_results():
    env = {"DEBUG": "1", "NODE_ENV": "production", "ROOT": f"/srv/{TOKEN}", "USE_AUTH": "true", "MAX_TOKENS": "4096"}
    env |= {"REGION": "us-east-1", "API_URL": URL, "GOOGLE_APPLICATION_CREDENTIALS": __file__}
    assert target(store(command=["run"], env=env)).secrets == ()


def test_a_new_argument_does_not_move_the_secrets_after_it():
    server = store(command=["run", "--token", "first-one", "--password", "second-one"])
    edited = store(server, command=["run", "-v", "--password", "<stored>", "--token", "<stored>"])
    assert target(edited).command == ("run", "-v", "--password", "second-one", "--token", "first-one")


def test_only_a_plain_reference_stays_readable(monkeypatch):
    monkeypatch.setenv("BANK_TOKEN", SECRET)
    server = store(url=URL, headers={"Authorization": "Bearer ${BANK_TOKEN}", "X-Both": "pin-1234:${BANK_TOKEN}"})
    assert server.headers == {"Authorization": "Bearer ${BANK_TOKEN}", "X-Both": "<stored>"}
    assert target(server).headers == {"Authorization": f"Bearer {SECRET}", "X-Both": f"pin-1234:{SECRET}"}
    assert SECRET in target(server).secrets


def test_an_unset_variable_is_named():
    with pytest.raises(Refused, match=r"needs \$\{SYNTHETIC_UNSET\} for env.KEY"):
        target(store(command=["run"], env={"KEY": "${SYNTHETIC_UNSET}"}))


def test_an_argument_that_the_server_fills_in_itself_is_left_to_it():
    command = ("mcp-remote", URL, "--header", "Authorization:${AUTH_TOKEN}")
    assert target(store(command=command, env={"AUTH_TOKEN": SECRET})).command == command


def test_the_gateways_own_settings_are_never_expanded(monkeypatch):
    monkeypatch.setenv("GOVSITE_SECRET_KEY", SECRET)
    written = {"url": URL, "headers": {"X-Key": "${GOVSITE_SECRET_KEY}"}}
    with pytest.raises(PolicyError, match="own settings"):
        store(**written)
    with pytest.raises(Refused, match="own settings"):
        target_of("bank", ServerSpec(**written), "")


def test_what_an_admin_types_is_never_expanded(monkeypatch):
    monkeypatch.setenv("BANK_TOKEN", SECRET)
    typed = {"url": URL + "?key=${BANK_TOKEN}", "headers": {"A": "Bearer ${BANK_TOKEN}", "B": "a:${BANK_TOKEN}"}}
    server = store(from_host=False, **typed)
    # Nor once it has been exported and applied on the host.
    for reached in target(server), target(store(server, **readable(server))):
        assert (reached.url, reached.headers) == (typed["url"], typed["headers"])


def test_an_admin_who_saves_the_form_keeps_the_secrets():
    server = store(url=f"{URL}?key={SECRET}", headers={"A": "Bearer ${BANK_TOKEN}", "B": SECRET})
    saved = store(server, from_host=False, **readable(server))
    assert (readable(saved), saved.secrets) == (readable(server), server.secrets)


@pytest.mark.parametrize("url", ["https://other.example/mcp", f"{URL}?to=other", f"{URL}/other"])
def test_an_admin_cannot_point_secrets_at_another_address(url):
    server = store(url=f"{URL}?to=bank", headers={"A": "Bearer ${BANK_TOKEN}", "B": SECRET})
    moved = target(store(server, from_host=False, url=url, headers=server.headers | {"C": "new"}))
    assert (moved.url, moved.headers) == (url, {"C": "new"})


@pytest.mark.parametrize("from_host", [True, False])
def test_a_secret_in_the_url_does_not_follow_it(from_host):
    with pytest.raises(PolicyError, match=r"url\.key: <stored> stands for"):
        store(store(url=f"{URL}?key={SECRET}"), from_host=from_host, url="https://other.example/?key=<stored>")


def test_a_marker_with_nothing_stored_is_an_error():
    with pytest.raises(PolicyError, match=r"env\.KEY: <stored> stands for a stored secret, but none is stored"):
        store(command=["run"], env={"KEY": "<stored>"})
    with pytest.raises(Refused, match="none is stored"):
        target_of("bank", ServerSpec(command=["run"], env={"KEY": "<stored>"}), "")


@pytest.mark.parametrize("edit", [{"command": ["sh"]}, {"env": {"A": "2"}}, {"command": [], "env": {}, "url": URL}])
def test_an_admin_cannot_change_a_command_or_its_env(edit):
    server = store(command=["run"], env={"A": "1"})
    with pytest.raises(PolicyError, match="only on the host"):
        store(server, from_host=False, **readable(server) | edit)


def test_a_header_that_cannot_be_sent_is_refused_without_its_value():
    with pytest.raises(Refused, match="line break") as refusal:
        target(store(url=URL, headers={"X-Key": f"{SECRET}\nHost: other"}))
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    "argument",
    [
        "{top}",
        "{top}/data/",
        "{top}/link",
        "~",
        "--dir={top}",
        "-d{top}",
        "..",
        "{top}:/data",
        "type=bind,src={top}",
        "/",
    ],
)
def test_a_server_is_not_given_a_folder_that_holds_the_data_folder(argument, tmp_path, settings, monkeypatch):
    top = tmp_path / "Zoë's files"
    top = top if argument in ("{top}", "--dir={top}", "{top}/link") else tmp_path / "plain"
    (top / "work").mkdir(parents=True)
    (top / "link").symlink_to(top)
    settings.GOVSITE_HOME = top / "data"
    monkeypatch.setenv("HOME", str(top))
    monkeypatch.chdir(top / "work")
    command = ["files", argument.format(top=top)]
    with pytest.raises(PolicyError, match="narrower folder, or set GOVSITE_HOME"):
        store(command=command)
    with pytest.raises(Refused, match="narrower folder, or set GOVSITE_HOME"):
        target_of("files", ServerSpec(command=command), "")
    assert target(store(command=["files", ".", str(top / "work"), URL])).command[1] == "."


@pytest.mark.parametrize(
    ("cwd", "argument"),
    [("", "x"), ("data", "x"), ("data/secrets", "x"), ("link", "x"), ("work", ".."), ("work", "--dir=../data")],
)
def test_a_cwd_is_no_way_to_the_data_folder(cwd, argument, tmp_path, settings):
    (tmp_path / "work").mkdir()
    (tmp_path / "link").symlink_to(tmp_path)
    settings.GOVSITE_HOME = tmp_path / "data"
    keys = {"command": ["files", argument], "cwd": str(tmp_path / cwd)}
    with pytest.raises(PolicyError, match="narrower folder, or set GOVSITE_HOME"):
        store(**keys)
    with pytest.raises(Refused, match="narrower folder, or set GOVSITE_HOME"):
        target_of("files", ServerSpec(**keys), "")
    assert target_of("files", ServerSpec(command=["files", "."], cwd=str(tmp_path / "work")), "").cwd == str(
        tmp_path / "work"
    )


def test_a_server_that_will_not_start_shows_its_stderr_without_secrets():
    script = "import os, sys; sys.exit('rejected ' + os.environ['API_KEY'])"
    server = store(command=[sys.executable, "-S", "-c", script], env={"API_KEY": SECRET})
    with pytest.raises(Refused, match=r"(?s)status 1.*rejected \[secret\]"):
        discover_now("bank", ServerSpec(**readable(server)), server.secrets)


@pytest.mark.parametrize("name", ["httpx2", "httpcore2.http11", "client", "mcp.client.streamable_http"])
def test_the_libraries_that_quote_urls_and_replies_log_nothing(name, monkeypatch):
    monkeypatch.setattr(next(h for h in logging.root.handlers if h.name == "stderr"), "stream", log := io.StringIO())
    logging.getLogger(name).error(SECRET)
    logging.getLogger("gateway").error("heard")
    assert "heard" in log.getvalue()
    assert SECRET not in log.getvalue()
