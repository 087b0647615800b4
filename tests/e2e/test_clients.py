"""Clients hold a result against the tool's output schema, and some throw on a waiting reply of the wrong shape."""

import pytest

from tests.e2e.clients import inspector, python_sdk, typescript_sdk
from tests.e2e.desk import USER, desk_with, filesystem_server, logged_in, submit

HANDSHAKE, MODERN = "2025-11-25", "2026-07-28"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with desk_with(tmp_path_factory.mktemp("desk"), files=filesystem_server) as desk:
        yield desk


@pytest.fixture(scope="module")
def approver(desk):
    with logged_in(desk.gateway.url, USER, desk.password) as pages:
        yield pages


@pytest.fixture
def reads_waits_and_writes(desk, approver, tmp_path):
    def check(client):
        note = desk.notes / f"{tmp_path.name}.txt"
        note.write_text("café", encoding="utf-8")
        tools = client.tools()
        assert tools["write_file"]["outputSchema"]["required"] == ["content"]
        assert "govsite_check_approval" in tools
        assert client.call("read_text_file", path=str(note))["structuredContent"] == {"content": "café"}

        waiting = client.call("write_file", path=str(note), content="tea")
        assert (waiting["isError"], waiting.verdict) == (True, "ask")
        assert waiting.decision["url"] in waiting.text
        assert note.read_text(encoding="utf-8") == "café"

        submit(approver, waiting.decision["url"], decision="approve")
        outcome = client.wait(waiting.approval)
        assert "Successfully wrote" in outcome.text and not outcome.get("isError")
        assert note.read_text() == "tea"

    return check


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize(("mode", "revision"), [("legacy", HANDSHAKE), ("auto", MODERN)])
def test_the_python_sdk_reads_waits_and_writes(desk, reads_waits_and_writes, transport, mode, revision):
    with python_sdk(getattr(desk, transport), mode) as client:
        assert client.revision == revision
        reads_waits_and_writes(client)


@pytest.mark.parametrize(("flavour", "revision"), [("v1", HANDSHAKE), ("v2", HANDSHAKE), ("v2-modern", MODERN)])
def test_the_typescript_sdk_reads_waits_and_writes(desk, reads_waits_and_writes, flavour, revision):
    with typescript_sdk(desk.http, flavour) as client:
        assert client.revision == revision
        reads_waits_and_writes(client)


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_inspector_reads_waits_and_writes(desk, reads_waits_and_writes, tmp_path, era):
    reads_waits_and_writes(inspector(desk.http, era, home=tmp_path))
