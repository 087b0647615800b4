import pytest

from gateway.policy.written.specs import PreviewSpec
from gateway.setup.previews import propose_preview
from tests.setup.tools import COMMIT, READ_FILE, STAGED, TEXT, WRITE_FILE, tool

READS = {
    "media": tool("read_media_file", "", "path"),
    "remote": tool("get_file_contents", "", "path owner"),
    "old": tool("read_file", "DEPRECATED", "path"),
    "text": READ_FILE,
    "unstaged": tool("git_diff_unstaged", "", "repo_path"),
    "staged": STAGED,
}


@pytest.mark.parametrize(
    ("definition", "preview"),
    [
        (WRITE_FILE, PreviewSpec(tool="text", args={"path": "args.path"}, compare="content")),
        (COMMIT, PreviewSpec(tool="staged", args={"repo_path": "args.repo_path"})),
        (tool("append_file", "", "path content"), None),
        (tool("write_file", "", "path content", mode={"enum": ["rewrite", "append"]}), None),
        (tool("write_file", "", "filename content"), None),
        (tool("git_commit", "", "repo_path message", all={"type": "boolean"}), None),
        (tool("git_commit", "", "message", repo_path=TEXT), None),
    ],
)
def test_a_preview_is_proposed_only_where_it_shows_what_the_call_will_do(definition, preview):
    assert propose_preview(definition, READS) == preview
