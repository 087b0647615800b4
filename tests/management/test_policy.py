import io
import json
import sys

import pytest
from django.contrib.auth.models import Group
from django.core.management import CommandError, call_command
from django.db import connection

from gateway.demo.installation import policy_text
from gateway.models import Agent, ArgumentScope, Key, Server, Tool
from gateway.registry.changes import drift, governed_change
from gateway.registry.in_force import current_policy
from gateway.registry.policy_files import load_draft
from gateway.registry.servers import targets as runtime_servers
from tests.policy.examples import decision

FORBIDDEN = "write:commitment"
SECRET = "synthetic-secret-value"
READ = {"server": "store", "mode": "read", "scopes": ["read:store"]}
NEW_ECHO = [{"name": "echo", "description": "Reworded.", "inputSchema": {"type": "object"}}]


@pytest.fixture
def path(site):
    return site.folder / "policy.yaml"


@pytest.fixture
def write(site, path):
    server = site.recorder()

    def write(**sections):
        usual = {"servers": {"store": server}, "tools": {"echo": READ}, "agents": {"bot": {"scopes": ["read:store"]}}}
        path.write_text(json.dumps({"version": 1} | usual | sections, indent=1))
        return path

    return write


def policy(*arguments):
    """The exit status, and all that was printed."""
    out = io.StringIO()
    try:
        call_command("policy", *map(str, arguments), stdout=out, stderr=out)
    except CommandError as error:
        return error.returncode, out.getvalue() + str(error)
    return 0, out.getvalue()


def succeeds(*arguments):
    status, printed = policy(*arguments)
    assert status == 0, printed
    return printed


def description():
    return current_policy().tools["echo"].definition["description"]


def test_export_then_apply_changes_nothing_and_shows_no_secret(site, path):
    site.apply(
        servers={
            "store": site.recorder() | {"env": {"TOKEN": SECRET, "OTHER": "${HOME}"}, "timeout": "90s"},
            "web": {"url": f"https://web.example/mcp?key={SECRET}", "headers": {"X-Key": SECRET}, "active": False},
        },
        tools={
            "put": {"remote_name": "put", "argument_scopes": {"value": FORBIDDEN}, "quorum": 2, "tags": ["b", "a"]},
            "read_ledger": READ | {"server": "govsite"},
        },
        agents={"reader": {"description": "Zoë's\nreader", "reset_after": "8h", "calls_per_minute": 5}},
    )
    site.key("reader")
    entries, exported = site.entries(), succeeds("export")
    assert SECRET not in exported
    path.write_text(exported)
    succeeds("check", path)
    assert succeeds("diff", path).endswith("No changes.\n")
    assert "No changes." in succeeds("apply", path)
    assert (site.entries(), succeeds("export"), drift()) == (entries, exported, [])


def test_diff_shows_changes_without_making_them_or_showing_a_secret(site, write):
    succeeds("apply", write(servers={"store": site.recorder() | {"env": {"TOKEN": SECRET}}}))
    servers = {"store": site.recorder() | {"env": {"TOKEN": f"{SECRET}-2"}}}
    printed = succeeds("diff", write(servers=servers, tools={"echo": READ | {"tier": 1}, "get": READ}, agents={}))
    for part in ("~ tools.echo\n    tier: 3 -> 1", "+ tools.get", "active: true -> false", "stored secrets change"):
        assert part in printed
    assert SECRET not in printed
    assert current_policy().version == 1


def test_what_the_file_omits_is_switched_off_and_keeps_its_history(site, write):
    site.apply()
    site.key("reader")
    succeeds("apply", write(servers={}, tools={}, agents={}))
    assert [model.objects.filter(active=True).count() for model in (Server, Tool, Agent)] == [0, 0, 0]
    assert [model.objects.count() for model in (Server, Tool, Agent, Key)] == [1, 4, 2, 1]
    assert current_policy().agents == {}
    site.apply()
    assert decision(current_policy(), agent="reader", tool="echo").verdict == "allow"


def test_an_omitted_agent_does_not_block_a_file_when_its_scope_has_become_forbidden(site, write, settings):
    site.apply()
    settings.GOVSITE_FORBIDDEN_SCOPES |= {"write:store"}
    succeeds("apply", write())
    assert current_policy().snapshot.agents["writer"].scopes == ("read:store",)


def test_approver_groups_are_created(write):
    succeeds("apply", write(tools={"put": {"server": "store", "approvers": "Éditeurs"}}))
    assert Group.objects.filter(name="Éditeurs").exists()


def test_apply_overwrites_drift_and_adopts_what_agrees_with_the_file(write):
    succeeds("apply", write())
    Tool.objects.update(tier=1, pinned=NEW_ECHO[0])
    Agent.objects.update(clearance=2)
    Agent.objects.create(name="stray")
    path = write(agents={"bot": {"scopes": ["read:store"], "clearance": 2}})
    assert "! tools.echo was edited outside" in succeeds("diff", path)
    succeeds("apply", path)
    assert drift() == []
    assert (Tool.objects.get().tier, description()) == (3, "Return the arguments.")
    assert {name: agent.clearance for name, agent in current_policy().agents.items()} == {"bot": 2}


def test_omitting_a_tool_keeps_its_forbidden_scope_and_listing_it_without_takes_it_away(write):
    succeeds("apply", write(tools={"put": READ | {"argument_scopes": {"value": FORBIDDEN}}}))
    ArgumentScope.objects.all().delete()
    renamed, arguments = {"save": READ | {"remote_name": "put"}}, {"key": "k", "value": 1}
    assert "list put with `active: false`" in succeeds("apply", write(tools=renamed))
    assert decision(current_policy(), arguments, tool="save").reason == "argument_scope"
    assert "no longer guards" in succeeds("apply", write(tools=renamed | {"put": READ | {"active": False}}))
    assert decision(current_policy(), arguments, tool="save").verdict == "allow"


def test_without_a_lock_file_stored_pins_are_kept_and_new_tools_are_pinned_as_served(site, write):
    succeeds("apply", write())
    site.recorder(tools=NEW_ECHO)
    succeeds("apply", write(tools={"echo": READ, "again": READ | {"remote_name": "echo"}}))
    assert description() == "Return the arguments."
    assert current_policy().tools["again"].definition["description"] == "Reworded."


def test_a_name_that_stands_for_another_tool_is_pinned_afresh(write):
    succeeds("apply", write())
    succeeds("apply", write(tools={"echo": READ | {"remote_name": "get"}}))
    assert description() == "Read the value of a key."


def test_a_changed_tool_stays_withheld_until_a_new_lock_file_accepts_it(site, write, path):
    succeeds("lock", write())
    site.recorder(tools=NEW_ECHO)
    succeeds("apply", path)
    assert description() == "Return the arguments."
    with governed_change("test"):
        Tool.objects.update(served=NEW_ECHO[0])
    succeeds("apply", path)
    assert decision(current_policy(), tool="echo").reason == "not_pinned"
    succeeds("lock", path)
    assert '+  "description": "Reworded."' in succeeds("diff", path)
    succeeds("apply", path)
    assert (description(), decision(current_policy(), tool="echo").verdict) == ("Reworded.", "allow")


def test_with_a_lock_file_nothing_needs_a_server_or_a_secret(write, path):
    succeeds("lock", write())
    absent = {"store": {"command": ["no-such-program"], "env": {"TOKEN": "${UNSET_TOKEN}"}}}
    write(servers=absent, tools={"echo": READ | {"argument_scopes": {"slep": FORBIDDEN}}})
    assert "no argument slep" in succeeds("check", path)
    with connection.execute_wrapper(lambda *_: pytest.fail("The loader used the database.")):
        assert load_draft(path).snapshot.pins["echo"].definition["name"] == "echo"
    succeeds("apply", path)
    assert description() == "Return the arguments."


def test_a_stale_lock_file_is_an_error(write, path):
    succeeds("lock", write())
    write(tools={"echo": READ, "get": READ})
    assert policy("check", path)[0] == 1
    status, printed = policy("apply", path)
    assert (status, current_policy().version) == (2, 0)
    assert "tools.get: The lock file has no definition" in printed


def test_servers_are_asked_before_the_log_is_locked(write, monkeypatch):
    in_transaction, discover_each = [], runtime_servers.discover_each

    def watched(servers):
        in_transaction.append(connection.in_atomic_block)
        return discover_each(servers)

    monkeypatch.setattr(runtime_servers, "discover_each", watched)
    succeeds("apply", write())
    assert in_transaction == [False]


@pytest.mark.parametrize("command", ["apply", "lock"])
def test_a_server_that_will_not_start_shows_its_stderr_and_changes_nothing(site, write, command):
    broken = {"command": [sys.executable, "-S", "-c", "raise SystemExit('no ' + 'licence')"]}
    status, printed = policy(command, write(servers={"store": broken}))
    assert (status, site.entries(), Server.objects.count()) == (2, [], 0)
    assert "no licence" in printed
    assert not list(site.folder.glob("*.lock*"))


def test_a_tool_that_is_not_served_is_an_error(write):
    status, printed = policy("apply", write(tools={"ecko": READ}))
    assert status == 2
    assert "store serves no tool ecko. Did you mean echo?" in printed


def test_a_fault_found_while_writing_rows_undoes_the_rows_before_it(site, write):
    tools = {"echo": READ, "zeta": READ | {"active": False, "argument_scopes": {"a" * 256: FORBIDDEN}}}
    status, printed = policy("apply", write(tools=tools))
    assert (status, site.entries(), Server.objects.count(), Tool.objects.count()) == (2, [], 0, 0)
    assert "at most 255 characters" in printed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("agents:\n  a: {scope: []}", "line 3: agents.a.scope: Unknown key"),
        (f"agents:\n  a:\n    scopes: [{FORBIDDEN}]", "line 4: agents.a.scopes: Agent a cannot hold"),
        ("tools:\n  a: {server: s}", "line 3: tools.a.server: There is no server"),
        ("servers:\n  s:\n    command: [a]\n    env: {A: '${GOVSITE_HOME}'}", "line 5: servers.s.env.A:"),
        ('"\\e[2J": 1', "line 2: \\u001b[2J: Unknown key"),
    ],
)
def test_errors_fail_check_with_1_and_the_other_commands_with_2(path, text, cause):
    path.write_text(f"version: 1\n{text}\n")
    for command, expected in [("check", 1), ("diff", 2), ("apply", 2)]:
        status, printed = policy(command, path)
        assert status == expected
        assert f"{path}, {cause}" in printed


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "No such file"),
        ("version: 1\n# é".encode("cp1252"), "line 2: This is not UTF-8"),
        ("version: 1".encode("utf-16"), "Save the file as UTF-8"),
        (b"version: 1\n" + b"#" * 90, "GOVSITE_MAX_POLICY_BYTES"),
    ],
    ids=["absent", "cp1252", "utf-16", "too long"],
)
def test_an_unreadable_file_exits_2(path, settings, data, cause):
    settings.GOVSITE_MAX_POLICY_BYTES = 100
    if data:
        path.write_bytes(data)
    status, printed = policy("check", path)
    assert status == 2
    assert cause in printed


def test_files_saved_on_windows_change_nothing(write, path):
    succeeds("lock", write())
    succeeds("apply", path)
    for file in (path, path.with_name("policy.lock.json")):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert "No changes." in succeeds("apply", path)


@pytest.fixture
def two_servers(site, write):
    servers = {"other": site.recorder("other"), "store": site.recorder()}
    return write(servers=servers, tools={"echo": READ, "get": READ | {"server": "other"}})


def test_locking_one_server_asks_no_other_and_keeps_the_rest_byte_for_byte(site, two_servers):
    lock = two_servers.with_name("policy.lock.json")
    succeeds("lock", two_servers)
    # As an editor on another system might leave it.
    before = b"\xef\xbb\xbf" + json.dumps(json.loads(lock.read_text()), indent=5).replace("\n", "\r\n").encode()
    lock.write_bytes(before)
    site.recorder(tools=NEW_ECHO)
    (site.folder / "other.tools.json").write_text("It cannot start with this.")
    assert "Tools locked: 1." in succeeds("lock", two_servers, "--server", "store")
    kept = before[: before.index(b'"store": ')]
    assert lock.read_bytes().startswith(kept)
    assert lock.read_bytes().endswith(b"\r\n     }\r\n}")
    assert load_draft(two_servers).snapshot.pins["echo"].definition["description"] == "Reworded."
    assert policy("lock", two_servers, "--server", "store", "--server", "other")[0] == 2


def test_locking_servers_one_by_one_gives_the_whole_lock_file(two_servers):
    lock = two_servers.with_name("policy.lock.json")
    assert "tools.get: The lock file has no definition" in succeeds("lock", two_servers, "--server", "store")
    succeeds("lock", two_servers, "--server", "other")
    by_parts = lock.read_bytes()
    succeeds("lock", two_servers)
    assert lock.read_bytes() == by_parts
    status, printed = policy("lock", two_servers, "--server", "stor")
    assert (status, printed) == (2, "The file has no server named stor. Did you mean store?")


BOT = {"scopes": ["read:store"]}


@pytest.mark.parametrize(
    ("server", "agents", "said"),
    [
        ({}, {"a": BOT, "b": BOT}, "line 4: servers.store: The agents a, b share one process"),
        ({}, {"a": BOT | {"used_by": ["staff"]}}, "Write `separate: person`"),
        ({}, {"a": BOT, "b": {}, "c": BOT | {"active": False}, "d": BOT | {"clearance": 1}}, None),
        ({"separate": "run"}, {"a": BOT, "b": BOT}, None),
        ({"command": [], "url": "https://store.example"}, {"a": BOT, "b": BOT}, None),
    ],
)
def test_check_warns_of_a_process_that_several_share(site, write, server, agents, said):
    printed = succeeds("check", write(servers={"store": site.recorder() | server}, agents=agents))
    assert said in printed if said else "Warning" not in printed


def test_a_stored_literal_that_cannot_work_is_reported_and_blocks_no_other_change(site, write, monkeypatch):
    rules = [{"name": "odd", "when": 'agent.name.matches("^(?!ok)")', "then": "deny"}]
    assert [policy(command, write(rules=rules))[0] for command in ("check", "apply")] == [1, 2]
    with monkeypatch.context() as as_released:
        as_released.setattr("gateway.policy.check.guards.impossible_literals", lambda *_: ())
        succeeds("apply", write(rules=rules))
    site.key("bot")
    site.user("ada", "approvers")
    with governed_change("test"):
        Tool.objects.update(tier=2)
    assert "always fails" in succeeds("apply", write(rules=rules, agents={"bot": BOT | {"active": False}}))
    assert current_policy().agents == {}


def test_diff_and_apply_say_when_an_allow_glob_takes_in_another_tool(write):
    put = {"server": "store", "scopes": ["write:store"]}
    sections = {
        "agents": {"bot": {"autonomy": "act", "scopes": ["write:store"]}},
        "rules": [{"name": "free", "tools": ["store_*"], "then": "allow"}],
    }
    tools = {"store_put": put | {"remote_name": "put"}}
    assert "unattended" not in succeeds("apply", write(tools=tools, **sections))
    more = write(tools=tools | {"store_remove": put | {"remote_name": "remove"}}, **sections)
    for command in ("diff", "apply"):
        assert succeeds(command, more).count("tools.store_remove: It can now run unattended") == 1
    assert "unattended" not in succeeds("diff", more)


def test_check_has_no_warning_for_the_demo(path, tmp_path):
    path.write_text(policy_text(sys.executable, str(tmp_path)))
    assert "Warning" not in succeeds("check", path)
