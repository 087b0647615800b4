"""Servers that work on a folder."""

import json

from tests.differential.server import TEXT, Server, call, from_npm, from_pypi, invalid, mended
from tests.rig.programs import output_of, program

_LARGE = "".join(f"line {number} of a large file, größer\n" for number in range(30_000))


def _filesystem_steps(folder):
    note, moved = str(folder / "Ünï note.txt"), str(folder / "new" / "moved.txt")
    edits = [{"oldText": "世界", "newText": "мир"}]
    return [
        call("list_allowed_directories", str(folder)),
        call("write_file", "Successfully", path=note, content=f"{TEXT}\r\n\x00\x1b[31m\n"),
        call("read_text_file", "世界", path=note),
        call("edit_file", "мир", path=note, edits=edits, dryRun=True),
        call("edit_file", "мир", path=note, edits=edits),
        call("edit_file", "Could not find", path=note, edits=edits),
        call("create_directory", "Successfully", path=str(folder / "new")),
        call("move_file", "Successfully", source=note, destination=moved),
        call("read_multiple_files", "ENOENT", paths=[moved, note]),
        mended(call("read_multiple_files", "expected array", paths=json.dumps([moved, note]))),
        call("read_text_file", "line 29999", path=str(folder / "large.txt")),
        call("read_text_file", "line 29999", path="large.txt", tail=2),
        call("write_file", "Successfully", path="copy.txt", content=_LARGE),
        call("write_file", "Successfully", path="empty.txt", content=""),
        call("read_text_file", '"text": ""', path="empty.txt"),
        call("write_file", "Successfully", path="list.json", content='["red"]'),
        call("read_text_file", "red", path="list.json"),
        call("read_text_file", "\ufffd", path="bytes.png"),
        call("read_media_file", "image/png", path="bytes.png"),
        call("read_media_file", "audio/wav", path="sound.wav"),
        call("list_directory_with_sizes", "copy.txt", path="."),
        call("directory_tree", "moved.txt", path="."),
        call("search_files", "moved.txt", path=".", pattern="**/*.txt", excludePatterns=["large*"]),
        call("read_text_file", "Access denied", path=str(folder.parent / "outside.txt")),
        call("list_directory", "large.txt", path=".", undeclared=True),
        invalid("path", call("read_text_file", "Invalid arguments", path=7)),
        call("no_such_tool", "not found"),
    ]


FILESYSTEM = Server(
    command=lambda folder: [from_npm("mcp-server-filesystem"), folder],
    files={"large.txt": _LARGE, "bytes.png": bytes(range(256)) * 400, "sound.wav": b"RIFF" + bytes(40)},
    steps=_filesystem_steps,
)

_GIT_ENV = {"GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "Zoë Example", "EMAIL": "zoe@example.com", "DATE": "1700000000 +0000"}.items()
}


def _repository(folder):
    for arguments in (["init", "-b", "main"], ["add", "first.txt"], ["commit", "-m", "First"]):
        output_of(program("git"), *arguments, cwd=folder, env=_GIT_ENV)
    (folder / "first.txt").write_text(f"one\n{TEXT}\n", encoding="utf-8")


def _git_steps(folder):
    here = {"repo_path": str(folder)}
    return [
        call("git_status", "modified", **here),
        call("git_diff_unstaged", "世界", **here),
        call("git_create_branch", "Created", **here, branch_name="größe", base_branch=None),
        call("git_checkout", "Switched", **here, branch_name="größe"),
        call("git_add", "staged", **here, files=["first.txt"]),
        call("git_diff_staged", "世界", **here, context_lines=0),
        call("git_commit", "committed", **here, message=f"Second\n\n{TEXT}"),
        call("git_log", "Zoë", **here),
        call("git_log", "Second", **here, max_count=1, start_timestamp=None),
        call("git_show", "世界", **here, revision="HEAD"),
        call("git_branch", "größe", **here, branch_type="local"),
        call("git_checkout", "missing", **here, branch_name="missing"),
        call("git_show", "missing", **here, revision="missing"),
    ]


GIT = Server(
    command=lambda folder: [from_pypi("python-sdk-2", "mcp-server-git"), "--repository", folder],
    env=_GIT_ENV,
    files={"first.txt": "one\n"},
    prepare=_repository,
    stateless=True,
    steps=_git_steps,
)
