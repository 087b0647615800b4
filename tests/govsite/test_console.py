import json
import os
import re
import subprocess
import sys

import pytest
from django.core.management import get_commands

from gateway.management.commands import audit
from gateway.models import LogHead
from govsite import console
from tests.hook.rig import KEY, before, canned


@pytest.fixture
def govsite(site, monkeypatch, capsys):
    """The console's entry point, in this process. Returns the exit status and stderr."""
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "govsite.settings")
    monkeypatch.setattr("django.setup", lambda: None)

    def govsite(*arguments):
        try:
            status = console.main(list(arguments))
        except SystemExit as stop:
            status = stop.code
        return status, capsys.readouterr().err

    return govsite


def test_the_usage_names_every_command_of_the_gateway():
    own = {name for name, app in get_commands().items() if app in ("gateway", "evals")}
    # These two are Django's own, wrapped only to log what they change.
    own -= {"createsuperuser", "changepassword"}
    assert own <= set(re.findall(r"^  govsite (\w+)", console.USAGE, re.MULTILINE))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 0, ""),
        (["audit", "verify"], 0, ""),
        (["kees"], 2, "there is no command 'kees'"),
        (["keys"], 2, "required"),
        (["keys", "create", "a", "--expires", "30"], 2, "not a duration"),
        (["keys", "create", "a", "--expires", "0"], 2, "longer than 0"),
        (["keys", "create", "\udcff"], 2, "not valid UTF-8"),
        (["keys", "create", "nobody"], 2, "no agent named nobody"),
    ],
)
def test_bad_usage_or_input_exits_2_with_a_message(govsite, arguments, status, message):
    found, errors = govsite(*arguments)
    assert found == status
    assert message in errors and "Traceback" not in errors


def test_a_failed_check_exits_1(govsite):
    LogHead.objects.update(seq=3)
    assert govsite("audit", "verify")[0] == 1


def test_a_policy_that_is_not_the_logged_one_exits_4(govsite):
    LogHead.objects.update(policy_version=9)
    assert govsite("keys", "list")[0] == 4


def test_a_crash_exits_5_and_not_as_a_failed_check(govsite, monkeypatch):
    monkeypatch.setattr(audit, "verify_installation", lambda given: 1 / 0)
    status, errors = govsite("audit", "verify")
    assert status == 5 and "ZeroDivisionError" in errors


def test_a_setting_that_cannot_be_read_exits_2_and_is_named(site):
    result = site.run("keys", "list", env={"GOVSITE_MAX_WAITING": "many"})
    assert result.returncode == 2
    assert "GOVSITE_MAX_WAITING" in result.stderr and "Traceback" not in result.stderr


def test_a_command_that_reaches_no_server_does_not_load_the_sdk(site):
    result = site.run("keys", "list", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert (result.returncode, imported & {"django", "mcp", "aiohttp"}) == (0, {"django"})


@pytest.mark.slow
def test_the_first_command_makes_a_private_install_with_debug_off(tmp_path):
    home = tmp_path / "new folder é"
    env = os.environ | {"GOVSITE_HOME": str(home), "DEBUG": "1", "DJANGO_DEBUG": "1", "GOVSITE_DEBUG": "1"}
    script = "from django.conf import settings; print(settings.DEBUG, LogHead.objects.get().seq, sep='|')"
    command = [sys.executable, "-m", "govsite", "shell", "-c", script]
    result = subprocess.run(command, env=env, umask=0, capture_output=True, text=True)
    assert result.stdout.endswith("False|0\n"), result.stderr
    made = [home, *home.rglob("*")]
    assert {"govsite.sqlite3", "secret-key", "encryption-key"} <= {path.name for path in made}
    assert [path.name for path in made if path.stat().st_mode & 0o077] == []


@pytest.mark.slow
def test_accents_pass_through_output_arguments_and_paths_in_an_ascii_locale(site):
    site.apply(agents={"reader": {"description": "Übersicht, 5 €"}})
    (path := site.folder / "entwürfe.yaml").write_text(site.command("policy", "export").replace("5 €", "6 €"), "utf-8")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert '"Übersicht, 5 €" -> "Übersicht, 6 €"' in site.run("policy", "diff", path, env=env).stdout
    assert "Added zoë." in site.run("users", "add", "zoë", input="", env=env).stderr
    assert "Übersicht, 5 €" in site.run("policy", "export", env={"PYTHONIOENCODING": "latin-1"}).stdout
    with canned() as gateway:
        gateway.says({"allow": False, "message": "Übersicht"})
        env |= {"GOVSITE_URL": gateway.url, "GOVSITE_KEY": KEY}
        event = before("claude-code").decode().replace("touch x", "touch é")
        answer = site.run("hook", "claude-code", input=event, env=env)
    assert gateway.requests[0].body["arguments"] == {"command": "touch é"}
    assert json.loads(answer.stdout)["hookSpecificOutput"]["permissionDecisionReason"] == "Govsite: Übersicht"
