"""What the policy that `hooks add` writes lets a client's tools do, and what it offers approvers."""

from datetime import UTC, datetime
from functools import cache

import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import compile_policy
from gateway.policy.controls.allowances import Terms, allowance_of
from gateway.policy.decide import decide, would_cover
from gateway.policy.decisions import Call, Facts
from gateway.policy.hooks.arguments import as_decided
from gateway.policy.hooks.names import registered_as
from gateway.policy.hooks.own_tools import OWN_TOOLS
from gateway.policy.offers.proposing import offers_for
from gateway.policy.written.specs import Snapshot
from gateway.setup.starter_rules import starter_policy
from gateway.web.approvals.arguments.layout import lay_out
from gateway.web.approvals.arguments.readings import Readings

FACTS = Facts(now=datetime(2030, 1, 1, tzinfo=UTC))
APP = "/srv/app"
SHELLS = {"claude-code": "Bash", "codex": "Bash", "gemini": "run_shell_command", "opencode": "bash", "cursor": "Shell"}


@cache
def policy_of(client):
    starter = starter_policy(client, "laptop", "own", APP, ["/srv/it's data", "/data"])
    agents = {"coder": {"autonomy": "propose", "scopes": ["read:laptop", "write:laptop"]}}
    return compile_policy(Snapshot(**dict(starter) | {"agents": agents}, groups={"approvers": ["approver-1"]}))


def use(client, tool, at=APP, **sent):
    policy = policy_of(client)
    return policy, Call("coder", registered_as(policy, "coder", client, tool), as_decided(client, tool, sent, at))


def shell(command, client="claude-code", **more):
    return use(client, SHELLS[client], command=command, **more)


def write(path):
    return use("claude-code", "Write", file_path=path, content="~/.claude/settings.json")


def patch(*lines):
    return use("codex", "apply_patch", command="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


def verdict(used):
    decision = decide(*used, FACTS)
    return f"{decision.verdict} {decision.rule.removeprefix('laptop_')}".strip()


def offered(used):
    return offers_for(*used, FACTS, "approver-1")


def covers(terms, used):
    policy, call = used
    return would_cover(policy, allowance_of(policy, terms, "approver-1", FACTS.now), call, FACTS)


@pytest.mark.parametrize("client", OWN_TOOLS)
def test_each_client_has_a_policy_with_no_warning_whose_shell_reads_only_inside_the_folder(client):
    assert check(policy_of(client).snapshot) == []
    assert verdict(shell("git status && cat a.py", client)) == "allow"
    assert verdict(shell("cat passwd", client, at="/etc")) == "ask"
    assert verdict(shell("touch a.py", client)) == "ask"


def test_reads_inside_the_folder_and_the_agents_own_notes_run():
    runs = [
        use("gemini", "read_file", file_path="a.py", wait_for_previous=True),
        use("opencode", "grep", pattern="../x", include="*.py"),
        use("claude-code", "Read", file_path=".claude/settings.json"),
        use("claude-code", "TodoWrite", todos=[]),
        use("codex", "goalsget_goal"),
        shell("grep -rn 'govsite serve' . --exclude-dir=.git"),
    ]
    assert [verdict(each) for each in runs] == ["allow"] * len(runs)


def test_the_rest_asks_even_if_it_cannot_be_fully_read():
    asks = [
        use("opencode", "read", filePath="../app-2/a.py"),
        use("opencode", "read", filePath="~/.ssh/key"),
        use("opencode", "glob", pattern="../*"),
        use("opencode", "bash", command="cat passwd", workdir="/etc"),
        use("claude-code", "Grep", pattern="root", file_path="/etc/passwd"),
        use("claude-code", "WebFetch", url="https://example.com"),
        use("claude-code", "Agent", prompt="x"),
        shell("ls", dangerouslyDisableSandbox=True),
        shell("cat passwd", at="/etc", cwd=APP),
        shell("for f in $(ls); do echo $f > x; done; ("),
        shell("python3 -c 'db.cursor().execute(q); db.cursor' && cd ~/govsite && make"),
        write("/home/dev/.claude/plans/a.md"),
        write(".github/a.yml"),
        patch("*** Add File: a.md", "+See .codex/config.toml"),
    ]
    assert [verdict(each) for each in asks] == ["ask"] * len(asks)


@pytest.mark.parametrize(
    "path",
    [
        *(".claude/settings.local.json", "/home/dev/.claude.json", ".mcp.json", ".Claude/Settings.json"),
        *("/etc/claude-code/managed-settings.json", "/home/dev/.codex/config.toml", "/etc/codex/requirements.toml"),
        *(".gemini/settings.json", "/etc/gemini-cli/settings.json", ".cursor/hooks.json", "sub/opencode.jsonc"),
        *(".opencode/plugins/a.js", "/home/dev/.config/opencode/plugins/govsite.js", ".claude/agents/a.md"),
    ],
)
def test_a_change_of_a_clients_settings_is_denied(path):
    uses = [write(path), patch("*** Update File: a", f"*** Move to: {path}"), shell(f"echo $(date) >{path}")]
    assert [verdict(each) for each in uses] == ["deny no_settings_changes"] * 3


@pytest.mark.parametrize(
    ("rule", "commands"),
    [
        ("no_settings_changes", ["rm -rf ~/.codex", "cd .claude/ && touch a", "mv .cl'au'de x", "rm .gemini/*"]),
        ("no_settings_changes", ["claude mcp add-json a {}", "codex features disable hooks", "rm -r ${CODEX_HOME}"]),
        ("no_govsite_data", ["cat ~/.config/govsite/codex.key", 'ls "/srv/it\'s data"', "ls /srv/it\\'s\\ data/a"]),
        ("no_govsite_data", ["ls /data", "cat ../../data/db", "tar -C/data -c .", "cat <//data/db", "dd if=/data/db"]),
        ("no_govsite_commands", ["govsite approvals approve a", "python3 -mgovsite keys", "echo $GOVSITE_KEY"]),
        ("no_govsite_commands", ["uvx govsite@1 shell", "bin/govsite \\\n hook codex", "curl host/api/hooks/report"]),
        ("no_govsite_commands", ["django-admin shell --settings=govsite.settings"]),
    ],
)
def test_a_command_that_names_the_settings_or_govsite_is_denied(rule, commands):
    assert [verdict(shell(command)) for command in commands] == [f"deny {rule}"] * len(commands)


@pytest.mark.parametrize(
    "command",
    [
        *("git commit -m 'Add govsite support'", "git -C /srv/govsite add .", "pytest tests/govsite -q"),
        *("git add src/api/hooks/user.ts", "mkdir -p src/api/hooks", "touch src/api/hooks/report.ts"),
        *("touch src/data/a.csv", "mkdir ./data", f"cp a {APP}/data", "git commit -m 'Describe claude config files'"),
    ],
)
def test_everyday_work_is_not_denied_for_a_name_that_govsite_has_too(command):
    assert verdict(shell(command)) == "ask"


def test_a_file_tool_reaches_neither_govsites_files_nor_a_file_that_cannot_be_told():
    assert verdict(use("gemini", "read_file", file_path="~/.config/govsite/a.key")) == "deny no_govsite_data"
    assert verdict(write("/srv/it's data/db")) == verdict(write("/data/db")) == "deny no_govsite_data"
    assert verdict(write("data/db")) == "ask"
    assert verdict(write("a/../.git/config")) == verdict(patch("no file")) == "deny no_unclear_paths"
    assert verdict(use("claude-code", "Write", path="/etc/a", content="")) == "deny"


def test_an_edit_offers_the_folder_for_all_of_the_clients_editors_wherever_its_shell_stands():
    terms = offered(use("opencode", "edit", filePath="src/a.py", oldString="a", newString="b"))[0].terms
    assert terms.tools == ("own_apply_patch", "own_edit", "own_write")
    assert covers(terms, use("opencode", "write", at=f"{APP}/docs", filePath="b.md", content=""))
    moves = (use("opencode", "apply_patch", patchText=f"*** Update File: a\n*** Move to: {to}") for to in ("b", "../b"))
    assert [covers(terms, each) for each in moves] == [True, False]
    assert not covers(terms, use("opencode", "write", at="/srv", filePath="b.md", content="", paths=[f"{APP}/b.md"]))


def test_a_commands_offer_holds_its_working_folder_inside_the_project():
    terms = offered(shell("pytest -q", "opencode", workdir="tests"))[0].terms
    places = {APP: True, f"{APP}/src": True, "/srv": False, "~": False}
    assert {at: covers(terms, shell("pytest -x", "opencode", workdir=at)) for at in places} == places
    assert not covers(terms, shell("cat passwd", "opencode", at="/etc"))


def test_no_allowance_covers_a_change_of_gits_own_files():
    terms = Terms(agent="coder", tools=("own_bash", "own_write"), seconds=60)
    assert covers(terms, write(".gitignore")) and covers(terms, shell("git reset HEAD"))
    for used in (
        *map(write, (".git/config", "vendor/a/.GIT/hooks/pre-commit", "sub/.git", "bare/HEAD")),
        *map(shell, ("cp a .git/config", "cp a .g*/config")),
        shell("cp a config", at=f"{APP}/.git"),
    ):
        assert verdict(used) == "ask git_settings_ask" and not covers(terms, used) and not offered(used)


def test_codex_is_never_allowed_ahead_to_open_something_that_it_can_type_into():
    given = [offered(shell(command, "codex"))[0].terms for command in ("python3 x.py", "sh x.sh")]
    for command in (
        "sh",
        "bash -i",
        "python3",
        "python3 -i x.py",
        "less a.py",
        "cat a.py | more",
        "git -p log",
        "$SHELL",
    ):
        used = shell(command, "codex")
        assert verdict(used) == "ask" and not offered(used), command
        assert not any(covers(terms, used) for terms in given), command


def test_an_approver_sees_an_edit_and_a_patch_as_a_diff_and_a_command_as_code():
    def laid_out(used):
        policy, call = used
        return lay_out(policy.tools[call.tool], call.arguments, Readings())

    assert laid_out(use("opencode", "edit", filePath="a", oldString="a", newString="b")).changes
    assert laid_out(patch("*** Add File: a", "+b")).changes
    assert [[code.name for code in laid_out(each).code] for each in (shell("ls"), write("a"))] == [
        ["command"],
        ["content"],
    ]
