"""Any event gets a decision or a clear failure, from its client's adapter to the log. No tool is run."""

import json

import pytest

from gateway.hook import codex
from gateway.hook.command import ADAPTERS, respond
from gateway.hook.events import Failure
from gateway.models import AuditEntry, Payload
from gateway.registry.in_force import current_policy
from gateway.setup.hooking import add_hooks
from tests.rig.fuzzing import TIMES, Fuzzer
from tests.rig.hooks import Asker

pytestmark = pytest.mark.slow

PIECES = ["../", "/srv/project", "~", "*** ", "{a,", "}", "\\u0000", "\\ud800", "NaN", "1e999", "[", " && ", "*", "./"]
FILE, LIST, REMOVE = f"{Asker.CWD}/a.py", {"command": "ls -l src"}, {"command": "rm -r src"}
PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-a\n+b\n*** End Patch"
# For each client, uses that its starter rules let run, and others that they do not.
USES = {
    "claude-code": [
        *(("Bash", LIST), ("Read", {"file_path": FILE, "limit": 5}), ("Glob", {"pattern": "**/*.{py,md}"})),
        *(("Bash", REMOVE), ("Edit", {"file_path": FILE, "old_string": "a", "new_string": "b"})),
    ],
    "codex": [("Bash", LIST), ("view_image", {"path": "a.png"}), ("apply_patch", {"command": PATCH})],
    "gemini": [
        *(("run_shell_command", LIST | {"dir_path": "src"}), ("read_many_files", {"include": ["*.py", "docs/**"]})),
        *(("replace", {"file_path": "a.py", "old_string": "a", "new_string": "b"}), ("web_fetch", {"prompt": "a"})),
    ],
    "opencode": [("bash", LIST), ("grep", {"pattern": "a", "include": "*.py"}), ("apply_patch", {"patchText": PATCH})],
    "cursor": [("Shell", LIST), ("Shell", REMOVE), ("Read", {"file_path": FILE})],
}
AFTER = {"gemini": "AfterTool", "opencode": "tool.execute.after", "cursor": "postToolUse"}
WRITES = ("Edit", "apply_patch", "replace")


@pytest.fixture
def keys(site, settings, caplog):
    settings.GOVSITE_CALLS_PER_MINUTE = settings.GOVSITE_MAX_WAITING = 10**6
    for client in ADAPTERS:
        add_hooks(client, client, Asker.CWD, actor="test")
    yield {client: site.key(client) for client in ADAPTERS}
    # The gateway turns its own crash into a denial, which must not pass for an answer.
    assert [record.getMessage() for record in caplog.get_records("call") if record.exc_info] == []


def damaged(fuzzer, sound):
    text = fuzzer.text(json.dumps(sound)) if fuzzer.random() < 0.25 else json.dumps(fuzzer.value(sound))
    return fuzzer.bytes(text)


def check_allowed(tool, arguments):
    """It is sound JSON, no write, and the very call of which the log's last entry says that it may run."""
    json.dumps([tool, arguments], ensure_ascii=False, allow_nan=False).encode()
    assert isinstance(arguments, dict) and tool not in WRITES and arguments.get("command") != REMOVE["command"]
    entry = AuditEntry.objects.filter(kind="call").latest("seq")
    decided = json.loads(Payload.objects.get(seq=entry.seq).body)
    assert entry.verdict == "allow" and current_policy().tools[entry.tool].remote_name == tool
    assert decided.get("command") == arguments.get("command") and decided.keys() >= arguments.keys()


def test_no_bad_event_is_allowed_by_any_clients_hook(site, keys, monkeypatch):
    monkeypatch.setenv("GOVSITE_URL", site.serve())
    monkeypatch.setattr(codex, "_shell_prints", lambda: False)
    fuzzer = Fuzzer(PIECES)
    for _ in range(150 * TIMES):
        client = fuzzer.choice(list(ADAPTERS))
        monkeypatch.setenv("GOVSITE_KEY", keys[client])
        before, after = ADAPTERS[client].BEFORE, AFTER.get(client, "PostToolUse")
        tool, arguments = fuzzer.choice(USES[client])
        sound = {"hook_event_name": before, "tool_name": tool, "tool_input": arguments, "tool_use_id": "1"}
        sound |= {"cwd": "", "workspace_roots": [Asker.CWD]} if client == "cursor" else {"cwd": Asker.CWD}
        if fuzzer.random() < 0.2:
            sound |= {"hook_event_name": after, "tool_response": {"llmContent": "a"}, "tool_output": "a"}
        with fuzzer.trying((client, data := damaged(fuzzer, sound))):
            try:
                printed = respond(client, data, wait=0)
            except Failure as failure:
                assert "HTTP 5" not in str(failure) and "did not answer" not in str(failure)
                fuzzer.ends["failed"] += 1
                continue
            event = json.loads(data)
            end = "reported" if event["hook_event_name"] == after else "denied" if printed else "allowed"
            assert end != "denied" or '"deny"' in json.dumps(printed)
            if end == "allowed":
                assert event["hook_event_name"] == before
                assert isinstance(event.get("cwd"), str | None)
                assert event.get("cwd") or isinstance(event.get("workspace_roots"), list | None)
                check_allowed(event["tool_name"], event["tool_input"])
            fuzzer.ends[end] += 1
    fuzzer.check("failed", "denied", "allowed", "reported")


def test_no_bad_body_is_allowed_by_the_endpoint(site, keys):
    fuzzer, askers = Fuzzer(PIECES), {client: Asker(site, key=key) for client, key in keys.items()}
    for _ in range(150 * TIMES):
        client, route = fuzzer.choice(list(ADAPTERS)), fuzzer.choice(["ask", "ask", "ask", "report"])
        tool, arguments = fuzzer.choice(USES[client])
        sound = {"client": client, "tool": tool, "arguments": arguments, "cwd": Asker.CWD, "id": "1"}
        sound |= {"takes_edits": True} if route == "ask" else {"failed": False, "output": "a"}
        # Any longer wait would be kept, as it should.
        data = damaged(fuzzer, sound).replace(b"{", b'{"wait_seconds": 0, ', route == "ask")
        with fuzzer.trying((route, data)):
            reply = askers[client].http.post(f"{site.url}/api/hooks/{route}", content=data)
            answer = reply.json()
            if reply.status_code != 200:
                assert reply.status_code in (400, 413) and list(answer) == ["error"]
            elif answer.get("allow"):
                check_allowed(json.loads(data)["tool"], json.loads(data).get("arguments", {}))
            else:
                assert "recorded" in answer or (answer["allow"] is False and answer["message"])
            fuzzer.ends[reply.status_code, answer.get("allow")] += 1
    fuzzer.check((200, True), (200, False), (200, None), (400, None))
