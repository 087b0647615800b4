from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.benchmarks.approvals.tools import DEFINITIONS, EDITOR, SHELL
from gateway.policy.cel.expressions import Bindings, Expression
from gateway.policy.compiled import compile_policy
from gateway.policy.controls.allowances import allowance_of
from gateway.policy.decide import would_cover
from gateway.policy.decisions import Call, Facts, RunFacts
from gateway.policy.offers import candidates, commands
from gateway.policy.offers.conditions import argument, quoted
from gateway.policy.offers.folders import folder_for
from gateway.policy.offers.proposing import offers_for
from gateway.policy.written.specs import Snapshot

FACTS = Facts(now=datetime(2030, 1, 1, tzinfo=UTC))


def definition(name, *texts, **others):
    properties = {each: {"type": "string"} for each in texts} | others
    return {"name": name, "inputSchema": {"type": "object", "properties": properties, "required": list(texts)}}


SERVERS = {
    "box": DEFINITIONS,
    "files": [
        definition("write_file", "path", "content", host={"type": "string"}),
        definition("edit_file", "path", edits={"type": "array"}),
        definition("move_file", "source", "destination"),
        definition("manage_file_update", "path", action={"enum": ["append", "delete"]}),
        definition("delete_file", "path"),
        definition("create_symlink", "path", "target_path"),
    ],
    "mail": [definition("send", "to", "body", cc={"type": "string"}, amount={"type": "number"}, more={})],
}


def policy_with(**tools):
    tools = {SHELL: {"read_when": 'shell_reads(args.command, ["/srv/app"])'}} | tools
    served = {each["name"]: (server, each) for server, listed in SERVERS.items() for each in listed}
    return compile_policy(
        Snapshot(
            servers={name: {"command": ["server", "/srv/site"], "cwd": "/home/dev"} for name in SERVERS},
            tools={
                name: {"server": server, "scopes": ["write:all"], "allowances": "8h"} | tools.get(name, {})
                for name, (server, _) in served.items()
            },
            pins={name: {"definition": each} for name, (_, each) in served.items()},
            agents={"bot": {"autonomy": "propose", "scopes": ["write:all"]}},
            groups={"approvers": ["approver-1"], "owners": ["owner-1"]},
        )
    )


POLICY = policy_with()


def offered(tool, policy=POLICY, facts=FACTS, giver="approver-1", **arguments):
    return offers_for(policy, Call("bot", tool, arguments), facts, giver, data_folder="/srv/state/govsite")


def covers(offer, tool, **arguments):
    allowance = allowance_of(POLICY, offer.terms, "approver-1", FACTS.now)
    return would_cover(POLICY, allowance, Call("bot", tool, arguments), FACTS)


def test_an_edit_offers_the_served_folder_for_the_editing_tools_alone():
    folder, call = offered("write_file", path="/srv/site/a/b.txt", content="x")
    assert [(each.kind, each.recommended) for each in (folder, call)] == [("folder", True), ("call", False)]
    assert folder.sentence == (
        'For 1h, let bot edit anything under "/srv/site" but hidden files, '
        "with edit_file, manage_file_update, move_file and write_file."
    )
    assert folder.caution == candidates.EDITS_WHAT_IT_RUNS
    assert covers(folder, "edit_file", path="/srv/site/c/d.py", edits=[])
    assert covers(folder, "move_file", source="/srv/site/a", destination="/srv/site/b")
    assert covers(folder, "manage_file_update", path="/srv/site/a", action="append")
    assert not covers(folder, "manage_file_update", path="/srv/site/a", action="delete")
    assert not covers(folder, "move_file", source="/srv/site/a", destination="/srv/b")
    assert not covers(folder, "move_file", source="/srv/a", destination="/srv/site/b")
    assert not covers(folder, "write_file", path="/srv/site/a", content="x", host="elsewhere")
    for path in ("/srv/site2/a", "/srv/site/../a", "a", "/srv/site/.git/hooks/pre-commit", "/srv/site/a/.envrc"):
        assert not covers(folder, "write_file", path=path, content="x")
    assert covers(call, "write_file", path="/srv/site/a/b.txt", content="x")
    assert not covers(call, "write_file", path="/srv/site/a/b.txt", content="y")


@pytest.mark.parametrize(
    "change",
    [{"allowances": None}, {"allowances": "5m"}, {"approvers": "owners"}, {"quorum": 2}, {"scopes": ["write:other"]}],
)
def test_a_sibling_that_could_not_be_allowed_is_left_out(change):
    folder = offered("write_file", policy_with(edit_file=change), path="/srv/site/a", content="x")[0]
    assert folder.terms.tools == ("manage_file_update", "move_file", "write_file")


def test_an_offer_keeps_to_the_tools_limit_and_the_runs_labels_and_tools():
    facts = Facts(now=FACTS.now, run=RunFacts(labels=["untrusted"], tools=frozenset({"write_file"})))
    policy = policy_with(write_file={"allowances": "5m"})
    offer = offered("write_file", policy, facts, path="/srv/site/a", content="x")[0]
    assert (offer.terms.seconds, offer.terms.labels, offer.terms.tools) == (300, ("untrusted",), ("write_file",))
    assert "labelled untrusted already" in offer.caution


@pytest.mark.parametrize("change", [{"allowances": None}, {"approvers": "owners"}, {"quorum": 2}, {"tier": 4}])
def test_nothing_is_offered_that_could_not_answer_the_request(change):
    assert offered("write_file", policy_with(write_file=change), path="/srv/site/a", content="x") == []


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("delete_file", {"path": "/srv/site/a"}),
        ("manage_file_update", {"path": "/srv/site/a", "action": "delete"}),
        ("create_symlink", {"path": "/srv/site/a", "target_path": "/srv/site/b"}),
        ("write_file", {"path": "/srv/site/.envrc", "content": "x"}),
        ("write_file", {"path": "/srv/state/a.txt", "content": "x"}),
        ("write_file", {"path": "/srv/state/govsite/keys/a.txt", "content": "x"}),
        ("send", {"to": "a@example.com", "body": "x", "amount": 5}),
        *(
            ("send", {"to": "a@example.com", "body": "x", "more": it})
            for it in ("$5.00", [{"n": 5}], {"Total": "five"})
        ),
        *((SHELL, {"command": text}) for text in ("rm a", "git push", "sudo make", "python -c 1", "a $(b)")),
        *((SHELL, {"command": f"cat {path}"}) for path in ("/etc/shadow", "~/key", "../key", "/home/dev/.ssh/key")),
    ],
)
def test_a_risky_call_has_no_recommended_offer(tool, arguments):
    offers = offered(tool, **arguments)
    assert offers and not any(offer.recommended or offer.kind == "command" for offer in offers)
    assert offers[-1].caution


def test_an_edit_of_gits_own_files_has_no_offer():
    assert not offered("write_file", path="/srv/site/.git/config", content="x")


def test_an_offer_to_edit_cannot_make_a_folder_into_a_repository():
    offer = offered("write_file", path="/srv/site/a", content="x")[0]
    for name in ("HEAD", "head", "HEAD/", "HEAD. ", "config"):
        assert not covers(offer, "write_file", path=f"/srv/site/sub/{name}", content="x")
        assert not covers(offer, "move_file", source="/srv/site/a", destination=f"/srv/site/sub/{name}")
    for name in ("config.py", "config/a.py", "Head/index.js", "overhead"):
        assert covers(offer, "write_file", path=f"/srv/site/{name}", content="x")


@pytest.mark.parametrize(
    ("path", "folder"),
    [
        ("/srv/site/a/b.txt", "/srv/site"),
        ("/srv/app/a/b.txt", "/srv/app"),
        ("/home/dev/notes/a.txt", "/home/dev/notes"),
        ("/home/dev/notes", "/home/dev/notes"),
        ("/usr/src/app/Makefile", "/usr/src/app"),
        *((file, file) for file in ("/a.txt", "/tmp/a.txt", "/home/dev/a.txt", "/Users/dev/a.txt", "/root/a.txt")),
        *((path, None) for path in ("/", "/home", "/home/dev", "/etc/cron.d/a", "/usr/local/bin/a", "/private/etc/a")),
        *((path, None) for path in ("/home/dev/.ssh/a", "/home/dev/.bashrc", "/root/bin/a", "/var/spool/cron/a")),
        *((path, None) for path in ("/export", "/export/home", "/mnt/disk/home")),
        *((path, None) for path in ("a/b.txt", "/srv/site/../../etc/a", "//etc/a", "/./etc/a", "/ETC/a")),
    ],
)
def test_the_folder_is_the_projects_or_the_files_own_and_never_a_home_or_the_systems(path, folder):
    assert folder_for(POLICY, POLICY.tools[EDITOR], [path]) == folder


def test_an_edit_beside_the_project_offers_no_other_project():
    policy = policy_with(**{SHELL: {"read_when": 'shell_reads(args.command, ["/code/app"])'}})
    offer = offered(EDITOR, policy, command="create", path="/code/try.py", file_text="x")[0]
    paths = {"/code/b.py": True, "/code/app/a/b.py": True, "/code/other/b.py": False, "/code/app/.git/config": False}
    assert {path: covers(offer, EDITOR, command="create", path=path) for path in paths} == paths
    policy = policy_with(move_file={"read_when": 'under(args.source, "/code/app")'})
    assert "move_file" not in offered("write_file", policy, path="/code/try.py", content="x")[0].terms.tools


@pytest.mark.parametrize("text", ["find . -name '*.py' | xargs grep -l a", "python3 a.py > out.txt"])
def test_a_tame_command_that_has_no_prefix_is_recommended_only_as_it_is(text):
    [offer] = offered(SHELL, command=text)
    assert (offer.kind, offer.recommended) == ("call", True)


def test_viewing_a_file_offers_no_editing():
    offer = offered(EDITOR, command="view", path="/srv/docs/a.txt")[0]
    assert offer.recommended and covers(offer, EDITOR, command="view", path="/srv/docs/b.txt", view_range=[1, 2])
    assert not covers(offer, EDITOR, command="create", path="/srv/docs/b.txt", file_text="x")


def test_a_command_offers_its_prefix_within_the_folders_that_it_names():
    offer = offered(SHELL, command="cd /srv/scratch && python3 check.py")[0]
    assert (offer.kind, offer.recommended, offer.caution) == ("command", True, candidates.RUNS_WHAT_IT_EDITS)
    assert covers(offer, SHELL, command="cd /srv/app && python3 other.py -v | tail")
    for text in ("cat ~/.ssh/id_rsa", "cat /srv/other/key", "python3 a.py; rm b", "python3 -c 1", "python3 /srv/a.py"):
        assert not covers(offer, SHELL, command=text)
    assert not covers(offer, SHELL, command="python3 a.py", user="root")


@pytest.mark.parametrize("read_when", [None, 'shell_reads(args.command, ["/srv/app"]) && has(args.cwd)'])
def test_a_shell_that_may_start_elsewhere_is_said_to_and_has_no_recommended_offer(read_when):
    policy = policy_with(**{SHELL: {"read_when": read_when}})
    call = Call("bot", SHELL, {"command": "cd /srv/app && pytest"})
    offer, _ = offers_for(policy, call, FACTS, "approver-1", data_folder="/srv/state")
    assert offer.sentence.endswith('under "/srv/app" or wherever its shell stands.')
    assert commands.STARTS_ELSEWHERE in offer.caution and not offer.recommended
    # From there, a relative path would reach Govsite's keys.
    offers = offers_for(policy, call, FACTS, "approver-1", data_folder="/home/dev/.govsite")
    assert [each.kind for each in offers] == ["call"]


def test_a_command_in_the_folder_that_holds_the_project_says_that_it_reaches_the_rest():
    policy = policy_with(**{SHELL: {"read_when": 'shell_reads(args.command, ["/code/app"])'}})
    assert offered(SHELL, policy, command="ls /code")[0].caution == commands.HOLDS_THE_PROJECT


def test_reading_one_file_outside_the_project_offers_no_other():
    offer = offered(SHELL, command="cat /srv/other/a.txt")[0]
    assert covers(offer, SHELL, command="head /srv/other/a.txt")
    assert not covers(offer, SHELL, command="cat /srv/other/b.txt")


def test_a_message_offers_the_same_recipient_and_no_further_one():
    offer = offered("send", to="a@example.com", body="x")[0]
    assert (offer.kind, offer.recommended) == ("recipient", True)
    assert covers(offer, "send", to="a@example.com", body="y")
    for more in ({"to": "b@example.com"}, {"cc": "b@example.com"}, {"amount": 5}):
        assert not covers(offer, "send", **{"to": "a@example.com", "body": "x"} | more)


def test_a_folders_name_never_becomes_syntax():
    offer = offered("write_file", path='/srv/x") || true || under("/a.txt', content="x")[0]
    assert offer.kind == "folder" and not covers(offer, "write_file", path="/srv/y/a.txt", content="x")


TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0") | st.sampled_from("\"'\\\n"))
NUMBERS = st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=5,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(TEXTS | st.sampled_from(["in", "null", "namespace"]), VALUES)
def test_any_name_and_value_are_quoted_as_themselves(name, value):
    source = f"{argument(name)} == {quoted(value)}"
    assert source.isprintable() and Expression(source).holds(Bindings(args={name: value}))
