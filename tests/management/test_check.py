import os
import re
import resource
import runpy
import subprocess
import sys

import pytest
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import SystemCheckError
from django.utils import timezone

from gateway.models import Duty, Server
from gateway.registry.changes import governed_change
from govsite.settings import operations
from tests.rig.programs import CHECKOUT


def findings(site, *options):
    """The ids of Govsite's own. Every finding must come with its fix."""
    with pytest.raises(SystemCheckError) as failure:
        site.command("check", "--no-color", *options)
    report = str(failure.value)
    assert failure.value.returncode == 1 and report.count("\n?: (") == report.count("\tHINT: ")
    return set(re.findall(r"\(govsite\.(\w+)\)", report))


def test_the_default_install_passes_check_and_fails_check_deploy(site, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "no issues" in site.command("check")
    assert findings(site, "--deploy") == {"W002", "W007", "W008"}


def test_each_weakness_is_found(site, settings, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    site.apply(tools={"put": {"quorum": 2}})
    site.user("approver-1", "approvers")
    Duty.objects.create(name="delivery", claimed_at=timezone.now(), fault="A synthetic fault.")
    settings.SECRET_KEY, settings.GOVSITE_METRICS_TOKEN = "a" * 60, "0123456789"
    settings.GOVSITE_TRUSTED_PROXIES = ["0.0.0.0/0"]
    settings.GOVSITE_CHECKPOINT_FOLDER = str(site.folder / "missing")
    assert findings(site, "--deploy") == {f"W{number:03}" for number in (2, 3, 4, 5, 6, 7, 9, 10, 12, 13)}


def test_people_whom_a_password_alone_logs_in_are_found_until_codes_are_required(site, settings):
    site.user("root", admin=True), site.user("ben", "approvers")
    Authenticator.objects.create(user=site.user("enrolled"), type=Authenticator.Type.TOTP, data={})
    SocialAccount.objects.create(user=site.user("signed-on"), provider="https://login.example.com", uid="1")
    User.objects.filter(id=site.user("gone").id).update(is_active=False)
    with pytest.raises(SystemCheckError, match=r"W013\) A password alone logs these people in: ben, root\."):
        site.command("check", "--deploy")
    settings.GOVSITE_TOTP_REQUIRED = True
    assert "W013" not in findings(site, "--deploy")


def test_plain_http_is_found_unless_it_stays_on_the_machine(site):
    urls = {"near": "http://127.0.0.1:1/mcp", "far": "http://tools.invalid/mcp", "safe": "https://tools.invalid/mcp"}
    with governed_change("test"):
        Server.objects.bulk_create(Server(name=name, url=url) for name, url in urls.items())
    with pytest.raises(SystemCheckError) as failure:
        site.command("check", "--deploy")
    assert re.findall(r"W011\) Calls to server (\w+)", str(failure.value)) == ["far"]


def test_tracing_without_its_extra_is_an_error(site, settings, monkeypatch):
    settings.GOVSITE_OTLP_URL = "http://127.0.0.1:1/v1/traces"
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    assert findings(site) == {"E002"}


@pytest.mark.slow
def test_the_manuals_deployment_is_clean_sends_hsts_and_loads_no_library_that_is_off(site):
    [lines] = re.findall(
        r"/etc/govsite.env <<'END'\n(.*?)END", (CHECKOUT / "docs/deployment.md").read_text(), re.DOTALL
    )
    documented = dict(line.split("=", 1) for line in lines.splitlines())
    del documented["GOVSITE_HOME"], documented["GOVSITE_DATABASE_URL"]
    site.command("users", "add", "admin", "--admin", "--group", "approvers", "--email", "admin@example.com")
    program = """if True:
        import os, sys
        from govsite.console import main
        os.geteuid = lambda: 1000
        assert main(["check", "--deploy"]) == 0
        import govsite.asgi
        assert not {"prometheus_client", "opentelemetry.sdk"} & set(sys.modules)
        from django.test import Client
        print(Client(headers={"host": "govsite.example.com"}).get("/login/", secure=True).headers)
    """
    done = subprocess.run([sys.executable, "-c", program], env=site.env | documented, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "no issues" in done.stdout and "'Strict-Transport-Security': 'max-age=31536000'" in done.stdout


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GOVSITE_LOG_FORMAT", "xml"),
        ("GOVSITE_METRICS_TOKEN", "synthetic secret"),
        ("GOVSITE_OTLP_URL", "127.0.0.1:4318"),
        ("GOVSITE_OTLP_URL", "https://user:secret@collector.example.com"),
        ("GOVSITE_TRUSTED_PROXIES", "*"),
        ("GOVSITE_STOP_DELAY_SECONDS", "soon"),
    ],
)
def test_a_setting_that_cannot_be_read_is_named_and_no_secret_is_quoted(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=name) as failure:
        runpy.run_path(operations.__file__)
    assert "secret" not in str(failure.value)


def test_a_limit_on_open_files_that_cannot_be_raised_to_fit_is_found(site, settings, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (1024, 4096))
    monkeypatch.setattr(resource, "setrlimit", lambda *_: None)
    with pytest.raises(SystemCheckError, match=r"W015\) A process may have 4,096 open files, .* 17,024"):
        site.command("check", "--deploy")
    settings.GOVSITE_MAX_CALLS_IN_FLIGHT = 192
    assert "W015" not in findings(site, "--deploy")
