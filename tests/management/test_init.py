import io
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from gateway.models import AuditEntry, Server
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.setup import first_setup
from tests.management.test_servers import BROKEN, SECRET, config, entry
from tests.rig.serving import free_port
from tests.rig.site import PASSWORD
from tests.servers import recorder
from tests.setup.tools import BASH, COMMIT, EDITOR, READ_FILE, SHELL, SQL, STAGED, WRITE_FILE

OUTSIDE = [
    {
        "name": name,
        "inputSchema": {"type": "object", "properties": {argument: {"type": "string"}}},
        "annotations": {"readOnlyHint": True, "openWorldHint": True},
    }
    for name, argument in (("search", "query"), ("fetch", "url"))
]


@pytest.fixture
def init(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    monkeypatch.setenv("HOME", str(site.folder / "user"))

    def init(*options, stdin="", terminal=False, **servers):
        stream = io.TextIOWrapper(io.BytesIO(stdin.encode()))
        stream.isatty = lambda: terminal
        monkeypatch.setattr("sys.stdin", stream)
        path = config(site, store=entry(site, "store"), **servers)
        printed, init.notes = io.StringIO(), io.StringIO()
        call_command("init", str(path), "--agent", "desk", "--user", "zoë", *options, stdout=printed, stderr=init.notes)
        return printed.getvalue()

    return init


def modes():
    return {name: tool.spec.mode if tool.active else "off" for name, tool in current_policy().tools.items()}


def assert_untouched(site):
    assert not (AuditEntry.objects.exists() or User.objects.exists() or Server.objects.exists())
    assert not list(site.folder.glob("policy*"))


def test_init_and_serve_are_all_that_is_needed(site, init):
    result = json.loads(init("--yes", "--json"))
    assert result["http"]["mcpServers"]["govsite"]["headers"] == {"Authorization": f"Bearer {result['key']}"}
    assert result["stdio"]["mcpServers"]["govsite"]["env"]["GOVSITE_KEY"] == result["key"]
    user = User.objects.get()
    assert user.is_superuser
    assert user.check_password(result["password"])

    caller = site.caller(key=result["key"])
    assert caller.call("echo", word="hello")["structuredContent"] == {"word": "hello"}
    approval = caller.call("put", key="a", value=1).approval
    assert [call["tool"] for call in site.received()] == ["echo"]
    site.vote(approval, user)
    caller.wait(approval)
    assert [call["tool"] for call in site.received()] == ["echo", "put"]


def test_the_policy_file_holds_no_secret_and_applying_it_again_changes_nothing(site, init):
    printed = init("--yes", wiki=entry(site, "wiki"), mine={"command": "govsite", "args": ["stdio"]})
    assert "REPLACE store, wiki with" in printed
    assert "mine is left out, as it is Govsite itself" in printed
    assert (modes()["get"], modes()["wiki_put"]) == ("read", "write")
    assert SECRET not in printed + (site.folder / "policy.yaml").read_text()
    version = current_policy().version
    site.command("policy", "apply", "policy.yaml")
    assert current_policy().version == version


def test_a_person_corrects_the_proposed_modes(init, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: PASSWORD)
    init(stdin="write ehco\nwrite echo\noff remove put\ny\n", terminal=True)
    assert modes() == {"echo": "write", "get": "read", "put": "off", "remove": "off"}
    assert User.objects.get().check_password(PASSWORD)


def test_a_script_gives_the_password_and_the_answer_on_stdin(init):
    assert PASSWORD not in init("--password-stdin", stdin=f"{PASSWORD}\r\ny\r\n")
    assert User.objects.get().check_password(PASSWORD)


def test_an_invalid_tool_is_left_switched_off(site, init):
    init("--yes", wiki=entry(site, "wiki", tools=[{"name": "bad", "inputSchema": {"type": "int"}}]))
    assert (modes()["bad"], modes()["wiki_get"]) == ("off", "read")


def test_init_follows_an_import_and_a_sync(site, init):
    site.command("servers", "import", config(site, store=entry(site, "store")))
    site.command("servers", "sync")
    init("--yes")
    assert modes() == {"echo": "read", "get": "read", "put": "write", "remove": "write"}


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ([], {}, "add --yes"),
        ([], {"stdin": "n\n"}, "Stopped"),
        ([], {"stdin": "write ehco\ny\n"}, "not confirmed"),
        (["--yes"], {"broken": BROKEN}, r"(?s)no licence file.*--skip broken"),
        (["--recommended"], {"broken": BROKEN, "stdin": "n\ny\n"}, "Stopped"),
        (["--recommended", "--yes", "--skip", "store"], {"broken": BROKEN}, "no licence file"),
        (["--yes", "--password-stdin"], {"stdin": "short\n"}, "another password"),
        (["--yes", "--agent", "two words"], {}, "not a name"),
        (["--yes", "--folder", "/srv/app"], {}, "only --recommended"),
        (["--yes", "--recommended", "--folder", "~"], {}, "more than a project"),
        (["--yes", "--url", "localhost:80"], {}, "Give an address"),
        (["--yes", "--policy", "nowhere/policy.yaml"], {}, "Cannot write"),
    ],
)
def test_a_failure_changes_nothing(site, init, options, given, message):
    with pytest.raises(CommandError, match=message) as failure:
        init(*options, **given)
    assert failure.value.returncode == 2
    assert_untouched(site)


def test_a_failure_in_the_last_step_takes_back_the_others(site, init, monkeypatch):
    def refuse(*_, **__):
        raise Refused("No key today.")

    monkeypatch.setattr(first_setup, "create_key", refuse)
    with pytest.raises(CommandError, match="No key today"):
        init("--yes")
    assert_untouched(site)


def test_an_existing_policy_file_is_not_overwritten(site, init):
    (site.folder / "policy.yaml").write_text("mine")
    with pytest.raises(CommandError, match="never overwritten"):
        init("--yes")
    assert (site.folder / "policy.yaml").read_text() == "mine"


def test_an_existing_set_up_is_not_switched_off(site, init):
    site.apply()
    with pytest.raises(CommandError, match="already set up"):
        init("--yes", "--policy", "other.yaml")
    assert set(current_policy().agents) == {"reader", "writer"}


def test_only_the_first_user_becomes_an_admin(site, init):
    User.objects.create(username="earlier")
    init("--yes", "--skip", "broken", broken=BROKEN)
    assert not User.objects.get(username="zoë").is_staff
    assert current_policy().members("approvers") == ("zoë",)


def test_what_the_client_hid_is_off_with_the_reason_and_only_its_own_name_switches_it_on(site, init):
    wiki = entry(site, "wiki") | {"excludeTools": ["get", "put"], "tools": {"echo": {"approval_mode": "prompt"}}}
    init("--skip", "store", stdin="read remove\nwrite wiki\nwrite put\ny\n", wiki=wiki)
    assert "off    get     wiki (by excludeTools)" in init.notes.getvalue()
    assert "write  echo    wiki (by approval_mode)" in init.notes.getvalue()
    assert modes() == {"echo": "write", "get": "off", "put": "write", "remove": "write"}


def test_a_search_is_an_untrusted_read_and_a_fetch_is_a_write(site, init):
    init("--yes", "--recommended", web=entry(site, "web", tools=OUTSIDE))
    tools = current_policy().tools
    assert (modes()["search"], tools["search"].spec.labels) == ("read", ("untrusted",))
    assert (modes()["fetch"], tools["get"].spec.labels) == ("write", ())


def test_a_person_confirms_one_server_at_a_time(site, init, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: PASSWORD)
    servers = {name: entry(site, name) for name in ("web", "wiki", "zoo")}
    init(stdin="off *e*\nread get\ny\nwrite web\nall\n", terminal=True, **servers)
    assert [modes()[name] for name in ("echo", "get", "put", "remove")] == ["off", "read", "write", "off"]
    assert [modes()[name] for name in ("web_get", "wiki_get", "zoo_get")] == ["write", "read", "read"]


@pytest.mark.parametrize(("options", "stdin"), [(["--yes"], ""), ([], "y\ny\n")])
def test_the_user_can_go_on_without_a_server_that_does_not_start(init, options, stdin):
    result = json.loads(init("--recommended", "--json", *options, stdin=stdin, broken=BROKEN))
    assert (result["replaces"], list(result["left_out"])) == (["store"], ["broken"])
    assert list(current_policy().snapshot.servers) == ["store"]


def test_an_entry_that_the_first_release_left_out_does_not_fail_its_script(init):
    result = json.loads(init("--yes", "--json", old={"type": "sse", "url": f"http://127.0.0.1:{free_port()}/sse"}))
    assert "did not start" in result["left_out"]["old"]


@pytest.mark.slow
def test_init_waits_for_a_slow_first_start_and_says_so(site, init, monkeypatch):
    monkeypatch.setattr("gateway.management.commands.init._PROGRESS_SECONDS", 1)
    program, *arguments = site.recorder("slow")["command"]
    init(
        "--yes",
        slow={
            "command": "sh",
            "args": ["-c", 'sleep 2; exec "$0" "$@"', program, *arguments],
            "startup_timeout_sec": 1,
        },
    )
    assert "Still waiting for slow" in init.notes.getvalue()
    assert current_policy().snapshot.servers["slow"].start_timeout == 1


def test_a_tool_for_an_app_is_off(site, init):
    tool = {"name": "refresh", "inputSchema": {"type": "object"}, "_meta": {"ui": {"visibility": ["app"]}}}
    init("--yes", board=entry(site, "board", tools=[tool]))
    assert (modes()["refresh"], modes()["get"]) == ("off", "read")
    assert "for an app" in init.notes.getvalue()


@pytest.mark.parametrize(("options", "terminal"), [(["--recommended"], False), ([], True)])
def test_the_recommended_policy_holds_calls_separates_people_and_has_a_line_a_tool(site, init, options, terminal):
    result = json.loads(init("--password-stdin", "--json", *options, stdin=f"{PASSWORD}\ny\n", terminal=terminal))
    snapshot, lines = current_policy().snapshot, (site.folder / "policy.yaml").read_text().splitlines()
    assert (snapshot.agents["desk"].hold, snapshot.servers["store"].separate) == (240, "person")
    assert (snapshot.tools["get"].scopes, snapshot.tools["put"].scopes) == (("read:store",), ("write:store",))
    assert {"  get: {server: store, mode: read, scopes: [read:store]}", "  put: {server: store}"} <= set(lines)
    assert site.caller(key=result["key"]).call("echo", word="hello")["structuredContent"] == {"word": "hello"}


def test_a_person_is_asked_for_the_project_and_the_dialect_and_can_decline_what_is_proposed(site, init):
    project = site.folder / "project"
    project.mkdir()
    box = entry(site, "box", tools=[SHELL, BASH, SQL, EDITOR, READ_FILE, WRITE_FILE, STAGED, COMMIT])
    box["tools"] = {"editor": {"approval_mode": "prompt"}}
    answers = [PASSWORD, "~", "project", "oracle", "sqlite", "ask execute_bash", "off git_diff_staged", "all"]
    init("--password-stdin", stdin="\n".join([*answers, ""]), terminal=True, box=box)
    assert f"run_command: commands that only read inside {project} run at once." in init.notes.getvalue()
    snapshot = current_policy().snapshot

    def having(key):
        return {name for name, tool in snapshot.tools.items() if getattr(tool, key)}

    assert snapshot.servers["box"].cwd == str(project)
    assert (having("read_when"), having("preview")) == ({"run_command", "execute_sql"}, {"write_file"})
    assert snapshot.tools.keys() - having("allowances") == {"execute_bash", "editor"}
    assert not re.search("warning", site.command("policy", "check", "policy.yaml"), re.IGNORECASE)


@pytest.mark.parametrize(
    ("options", "read_when", "note"),
    [
        ([], set(), "write  execute_bash"),
        (["--recommended"], set(), "no project folder is known"),
        (["--recommended", "--folder", "/srv/app"], {"execute_bash", "editor"}, "Check that its shell starts there"),
    ],
)
def test_a_script_gets_reads_only_for_a_project_that_is_known(site, init, options, read_when, note):
    init("--yes", "--skip", "store", *options, box=entry(site, "box", tools=[BASH, EDITOR, SQL]))
    assert {name for name, tool in current_policy().tools.items() if tool.read_when} == read_when
    assert note in init.notes.getvalue()


def test_the_clients_time_out_is_above_the_hold_and_the_slowest_call(site, init):
    slow = entry(site, "slow") | {"timeout": 900_000}
    result = json.loads(init("--recommended", "--yes", "--json", "--client", "gemini", slow=slow))
    assert result["http"]["mcpServers"]["govsite"]["timeout"] > (240 + 900) * 1000


@pytest.mark.parametrize(
    ("option", "stdin", "terminal"), [("--yes", "", False), ("--yes", "", True), ("--json", "y\n", False)]
)
def test_a_script_for_the_first_release_gets_the_policy_that_it_got_then(site, init, option, stdin, terminal):
    web = entry(site, "web", tools=[OUTSIDE[0], *({"name": name, "x-hidden": True} for name in ("put", "remove"))])
    init("--password-stdin", option, stdin=f"{PASSWORD}\n{stdin}", terminal=terminal, web=web)
    written = (site.folder / "policy.yaml").read_text()
    written = re.sub(r"command: .*", "command: [COMMAND]", written)
    assert written == Path(__file__).with_name("policy_of_3de962c.yaml").read_text()


@pytest.mark.slow
def test_a_projects_module_runs_in_the_project_wherever_govsite_does(site, monkeypatch):
    project = site.folder / "project"
    (project / "api").mkdir(parents=True)
    for folder in (project, project / "api"):
        shutil.copy(recorder.__file__, folder / "notes.py")
    notes = {"command": sys.executable, "args": ["-S", "-m", "notes", "--record", "calls"]}
    path = project / ".mcp.json"
    path.write_text(json.dumps({"mcpServers": {"notes": notes, "other": notes | {"cwd": "${workspaceFolder}/api"}}}))
    monkeypatch.setenv("HOME", str(site.folder / "user"))
    monkeypatch.setattr("sys.stdin", io.StringIO())
    options = ["--agent", "desk", "--user", "zoë", "--policy", site.folder / "policy.yaml", "--yes", "--json"]
    caller = site.caller(key=json.loads(site.command("init", path, *options))["key"])
    for tool, folder in (("echo", project), ("other_echo", project / "api")):
        caller.call(tool, word=tool)
        assert [call["arguments"] for call in recorder.recorded(folder / "calls")] == [{"word": tool}]


def test_a_servers_instructions_are_pinned(site, init):
    init("--yes", bank=entry(site, "bank", "--instructions", "Amounts are in cents."))
    assert current_policy().snapshot.instructions == {"bank": "Amounts are in cents."}
