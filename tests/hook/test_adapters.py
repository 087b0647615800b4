"""What the hook asks, reports and prints for each client. The real clients are in tests/agents."""

import pytest

from gateway.hook.command import ADAPTERS, LONGEST_OUTPUT, respond
from gateway.hook.events import Failure
from gateway.models import Approval
from tests.hook.rig import TOUCH, before, event

EDIT = {"command": "touch y"}
NO = "Govsite: No."


def specific(name="PreToolUse", **fields):
    return {"hookSpecificOutput": {"hookEventName": name, **fields}}


@pytest.mark.parametrize("client", ADAPTERS)
def test_an_allowed_call_prints_nothing(gateway, client):
    assert respond(client, before(client, session_id="s", tool_use_id="u"), wait=7) == {}
    [request] = gateway.requests
    use = {"client": client, "tool": "shell", "arguments": TOUCH, "cwd": "/srv/project", "id": "s/u"}
    assert request.body == use | {"takes_edits": client != "cursor", "wait_seconds": 7}


@pytest.mark.parametrize(
    ("client", "printed"),
    [
        ("claude-code", specific(permissionDecision="deny", permissionDecisionReason=NO)),
        ("codex", specific(permissionDecision="deny", permissionDecisionReason=NO)),
        ("gemini", {"decision": "deny", "reason": NO}),
        ("opencode", {"decision": "deny", "reason": NO}),
        ("cursor", {"permission": "deny", "user_message": NO, "agent_message": NO}),
    ],
)
def test_a_denial_is_in_the_clients_own_form(gateway, client, printed):
    gateway.says({"allow": False, "message": "No."})
    assert respond(client, before(client)) == printed


@pytest.mark.parametrize(
    ("client", "printed"),
    [
        ("claude-code", specific(updatedInput=EDIT, additionalContext="Govsite: Edited.")),
        ("codex", specific(permissionDecision="allow", updatedInput=EDIT, additionalContext="Govsite: Edited.")),
        ("gemini", specific("BeforeTool", tool_input=EDIT)),
        ("opencode", {"decision": "allow", "args": EDIT}),
    ],
)
def test_an_edit_is_handed_to_the_client(gateway, client, printed):
    gateway.says({"allow": True, "message": "Edited.", "arguments": EDIT})
    assert respond(client, before(client)) == printed


@pytest.mark.parametrize("reply", [{"allow": False}, {"allow": True, "arguments": EDIT}])
def test_an_answer_that_codex_would_miss_is_a_failure(gateway, monkeypatch, reply):
    monkeypatch.setenv("SHELL", "/bin/echo")
    assert respond("codex", before("codex")) == {}
    gateway.says(reply | {"message": "Because."})
    with pytest.raises(Failure, match=r"Because\..*shell prints"):
        respond("codex", before("codex"))


def test_an_edit_that_the_client_cannot_take_never_lets_the_original_run(gateway):
    gateway.says({"allow": True, "arguments": EDIT})
    with pytest.raises(Failure, match="no decision"):
        respond("cursor", before("cursor"))


@pytest.mark.parametrize(("allow", "decision"), [(True, "allow"), (False, "deny")])
def test_skipping_prompts_passes_on_the_gateways_decision(gateway, allow, decision):
    gateway.says({"allow": allow})
    printed = respond("claude-code", before("claude-code"), skip_prompts=True)
    assert printed["hookSpecificOutput"]["permissionDecision"] == decision


@pytest.mark.parametrize(
    ("client", "text", "failed", "output"),
    [
        ("claude-code", event("PostToolUse", tool_response={"stdout": "é"}), False, '{"stdout": "é"}'),
        ("claude-code", event("PostToolUseFailure", error="Exit code 2"), True, "Exit code 2"),
        ("codex", event("PostToolUse", tool_response="a\0b\ud800"), False, "a?b?"),
        ("gemini", event("AfterTool", tool_response={"llmContent": "hi"}), False, "hi"),
        ("gemini", event("AfterTool", tool_response={"llmContent": "no", "error": {"type": "x"}}), True, "no"),
        ("opencode", event("tool.execute.after", tool_response="no", failed=True), True, "no"),
        ("gemini", event("AfterTool", tool_response="hi"), False, "hi"),
        ("cursor", event("postToolUse", tool_output="hi", cwd="", workspace_roots=["/srv/project"]), False, "hi"),
        ("cursor", event("postToolUseFailure", error_message="no"), True, "no"),
    ],
)
def test_an_after_event_is_reported_and_prints_nothing(gateway, client, text, failed, output):
    gateway.says({"recorded": False})
    assert respond(client, text) == {}
    [request] = gateway.requests
    assert (request.path, request.body["cwd"]) == ("/api/hooks/report", "/srv/project")
    assert (request.body["failed"], request.body["output"]) == (failed, output)


def test_an_event_with_no_cwd_is_judged_in_the_folder_where_the_hook_was_started(gateway, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert respond("codex", b'{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {}}') == {}
    assert gateway.requests[0].body["cwd"] == str(tmp_path)


def test_a_long_output_is_cut(gateway):
    gateway.says({"recorded": True})
    respond("codex", event("PostToolUse", tool_response="x" * (LONGEST_OUTPUT + 9)))
    assert gateway.requests[0].body["output"] == "x" * LONGEST_OUTPUT + "\n[9 more characters]"


@pytest.mark.parametrize(
    "text",
    [
        *(b"", b"touch x", b"[]", b"\xff", b"[" * 5000, b'{"hook_event_name": "PreToolUse"}'),
        *(before("codex", **field) for field in ({"tool_input": "x"}, {"tool_name": 1}, {"cwd": ""}, {"cwd": 1})),
        *(before("codex", cwd="", workspace_roots=roots) for roots in (1, "/srv/project", {"/srv": 1})),
        before("codex", workspace_roots=["/srv/project"], cwd=False),
        before("gemini"),
    ],
    ids=lambda text: repr(text[-40:]),
)
def test_a_bad_event_fails_unasked(gateway, text):
    with pytest.raises(Failure, match="event"):
        respond("codex", text)
    assert gateway.requests == []


def test_the_gateway_takes_what_the_hook_sends_and_a_note_follows_the_result(site, monkeypatch):
    site.apply(
        servers={"laptop": {"client": "gemini"}},
        tools={"shell": {"server": "laptop", "scopes": ["write:laptop"]}},
        agents={"coder": {"autonomy": "propose", "scopes": ["write:laptop"]}},
    )
    monkeypatch.setenv("GOVSITE_URL", site.serve())
    monkeypatch.setenv("GOVSITE_KEY", site.key("coder"))
    assert "waiting for a person" in respond("gemini", before("gemini"))["reason"]
    site.vote(Approval.objects.get().id, site.user("approver-1", "approvers"), note="Only once")
    assert respond("gemini", before("gemini")) == {}
    after = event("AfterTool", tool_response={"llmContent": "\0\ud800"})
    assert "Only once" in respond("gemini", after)["hookSpecificOutput"]["additionalContext"]
    assert respond("gemini", after) == {}
