"""What a call of a client's own tool is judged on."""

import pytest

from gateway.policy.hooks.arguments import as_decided, completed, for_client

CWD = "/srv/app/src"


def decided(client, tool, cwd=CWD, **sent):
    arguments = as_decided(client, tool, sent, cwd)
    assert completed(client, tool, arguments) == arguments
    return arguments


@pytest.mark.parametrize(
    ("sent", "judged"),
    [
        ("a.py", "/srv/app/src/a.py"),
        ("./b//./a.py", "/srv/app/src/b/a.py"),
        ("../../other/a.py", "/srv/other/a.py"),
        ("/etc/passwd", "/etc/passwd"),
        ("routes/$id.tsx", "/srv/app/src/routes/$id.tsx"),
    ],
)
def test_a_path_is_judged_in_full_from_the_events_folder(sent, judged):
    assert decided("opencode", "read", filePath=sent) == {"filePath": judged, "cwd": CWD, "paths": [judged]}


@pytest.mark.parametrize(
    "path",
    [
        *("~/.ssh/key", "~root", "$HOME/key", "@/etc/passwd", "file:///etc/passwd", "C:/key", "//host/key"),
        *(" /etc/passwd", "\ufeff/etc/passwd", "a.py\n", "link/../a.py", ".%67it/config", "..\\key", '"/etc/passwd"'),
    ],
)
def test_a_path_that_clients_read_in_different_ways_is_placed_nowhere(path):
    assert decided("gemini", "read_file", file_path=path) == {"file_path": path, "cwd": CWD, "paths": [f"?{path}"]}


@pytest.mark.parametrize("cwd", ["", "src", "/srv/app/link/.."])
def test_without_a_plain_folder_a_relative_path_is_placed_nowhere(cwd):
    assert decided("opencode", "read", cwd, filePath="../a.py")["paths"] == ["?../a.py"]
    assert decided("opencode", "bash", cwd, command="ls")["cwd"].startswith("?")


@pytest.mark.parametrize(
    ("client", "tool", "name"),
    [("opencode", "bash", "workdir"), ("gemini", "run_shell_command", "dir_path"), ("cursor", "Shell", "cwd")],
)
def test_a_shells_cwd_is_where_its_command_will_run(client, tool, name):
    for sent, cwd in {"": CWD, "sub": f"{CWD}/sub", "../..": "/srv", "/etc": "/etc", "~": "?~"}.items():
        assert completed(client, tool, as_decided(client, tool, {"command": "ls", name: sent}, CWD))["cwd"] == cwd


@pytest.mark.parametrize("pattern", ["**/*.py", "./a/*.{ts,tsx}", "{src,tests}/**", ".*", "?.md", "!*.min.js"])
def test_a_pattern_that_stays_in_the_searched_folder_adds_no_path(pattern):
    assert decided("opencode", "glob", pattern=pattern)["paths"] == [CWD]


@pytest.mark.parametrize(
    "pattern",
    [
        "../*",
        "*/../../*",
        "~/*",
        "{a,/etc}/*",
        "{,a}/etc/*",
        ".{.,a}/*",
        "[.][.]/*",
        "\\.\\./*",
        ":(top)*",
        "/srv/../*",
    ],
)
def test_a_pattern_that_may_leave_the_searched_folder_is_placed_nowhere(pattern):
    assert decided("opencode", "glob", pattern=pattern)["paths"] == [CWD, f"?{pattern}"]
    assert decided("gemini", "read_many_files", include=["a", pattern, "/etc/*"])["paths"][1:] == [
        f"?{pattern}",
        "/etc/*",
    ]


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        ("*** Add File: a\n+*** Add File: /b\n*** Delete File: ../c", [f"{CWD}/a", "/srv/app/c"]),
        ("*** Update File: /a\r\n*** Move to: /b\r\n@@\r\n-x\r\n+y\r\n*** End of File\r", ["/a", "/b"]),
        # Only Codex takes the first, and only OpenCode the second.
        ("*** Add File: /a\n+x\n \u2003*** Delete File: /b\n*** Delete File:/c", ["/a", "/b", "/c"]),
        # To Codex this is a relative path, and to OpenCode an absolute one.
        ("*** Delete File:  /a", ["? /a"]),
        ("*** Environment ID: elsewhere\n*** Delete File: /a", ["?", "/a"]),
        ("*** Delete File: /a\n*** Copy to: /b", ["/a", "?"]),
        ("--- a/x\n+++ b/x", ["?"]),
    ],
)
def test_a_patch_is_judged_on_every_file_that_either_client_would_touch(body, paths):
    patch = f"*** Begin Patch\n{body}\n*** End Patch\n"
    assert decided("codex", "apply_patch", command=patch)["paths"] == paths
    assert decided("opencode", "apply_patch", patchText=patch)["paths"] == paths


@pytest.mark.parametrize(("client", "tool"), [("claude-code", "Write"), ("claude-code", "Bash"), ("example", "run")])
def test_an_agent_cannot_set_what_the_gateway_adds_and_the_client_gets_its_own_back(client, tool):
    sent = {"file_path": "/etc/a", "cwd": "/srv/app", "own_cwd": 1, "paths": ["/srv/app/a"]}
    arguments = as_decided(client, tool, sent, "/etc")
    assert (arguments["cwd"], arguments["own_cwd"]) == ("/etc", "/srv/app")
    assert arguments.get("paths") == {"Write": ["/etc/a"], "Bash": None, "run": sent["paths"]}[tool]
    assert for_client(client, arguments) == sent


def test_an_edited_path_leaves_no_stale_one():
    edited = decided("claude-code", "Write", file_path="a") | {"file_path": "/etc/b"}
    assert completed("claude-code", "Write", edited)["paths"] == ["/etc/b"]
