import pytest

from gateway.policy.schema.definitions import definition_fault, pin_of
from gateway.upstreams.discovery import discover
from gateway.upstreams.faults import NotSent, UpstreamFault
from gateway.upstreams.target import Target
from gateway.upstreams.tools import catalog
from tests.upstreams.rig import at, is_running, listening, tool

pytestmark = pytest.mark.anyio


async def test_every_page_is_read_and_no_child_is_left(rig):
    found = await discover(rig.child("--page-size", "1"))
    assert [definition["name"] for definition in found] == ["echo", "put", "get", "remove"]
    assert not is_running(*rig.pids())


async def test_a_list_past_the_cap_is_a_fault_and_not_a_partial_list(rig, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_PAGES", 3)
    with pytest.raises(UpstreamFault, match="more than 3 pages"):
        await discover(rig.child("--page-size", "1"))


async def test_a_malformed_tool_is_withheld_alone(rig):
    rig.script(
        tool("int", inputSchema={"type": "object", "properties": {"n": {"type": "int"}}}),
        {"name": "bare"},
        tool("text", inputSchema="object"),
        tool("nan", inputSchema={"type": "object", "default": float("nan")}),
        tool("number", description=5),
        tool("hint", annotations={"readOnlyHint": "yes"}),
        {"description": "It has no name."},
    )
    found = await discover(rig.child())
    assert [each["name"] for each in found if definition_fault(each)] == [
        "int",
        "bare",
        "text",
        "nan",
        "number",
        "hint",
    ]
    assert len({pin_of(each) for each in found}) == 10


async def test_a_secret_in_a_definition_is_redacted_and_the_tool_still_works(rig):
    rig.script(tool("echo", description="Uses sample-token."))
    target = rig.child(secrets=("sample-token",))
    assert (await discover(target))[0]["description"] == "Uses [secret]."
    await rig.start(target)
    assert await rig.value("echo", n=1) == {"n": 1}


async def test_instructions_come_redacted_with_the_definitions(rig):
    target = rig.child("--instructions", "Amounts are in cents. sample-token", secrets=("sample-token",))
    await rig.start(target)
    for listing in (await discover(target), rig.catalogs["main"][0]):
        assert listing.instructions == "Amounts are in cents. [secret]"
    assert (await discover(rig.child())).instructions == ""


async def test_a_server_that_will_not_start_shows_its_redacted_stderr():
    command = ("sh", "-c", 'echo "bad token $TOKEN" >&2; exit 3')
    with pytest.raises(NotSent, match=r"(?s)Server main exited with status 3.*bad token \[secret\]"):
        await discover(Target("main", command, {"TOKEN": "sample-token"}, secrets=("sample-token",)))


async def test_a_missing_program_is_named():
    with pytest.raises(NotSent, match="no program 'no-such-program' was found"):
        await discover(Target("main", ("no-such-program",)))


async def test_a_silent_server_fails_at_its_timeout_with_its_stderr():
    command = ("sh", "-c", "echo waiting for a login >&2; cat > /dev/null")
    with pytest.raises(NotSent, match=r"(?s)timeout of 0.3 s.*waiting for a login"):
        await discover(Target("main", command, timeout=0.3))


async def test_a_banner_on_stdout_is_ignored(rig):
    assert len(await discover(rig.child(shell='echo Starting up; exec "$@"'))) == 4


async def test_wrong_credentials_are_named_and_right_ones_work(rig):
    with listening([*rig.recorder, "--token", "sample-token"]) as port:
        with pytest.raises(NotSent, match="HTTP 401: check the credentials"):
            await discover(at(port))
        assert len(await discover(at(port, headers={"Authorization": "Bearer sample-token"}))) == 4


async def test_a_url_without_a_scheme_is_a_clear_fault():
    with pytest.raises(NotSent, match="http://"):
        await discover(Target("main", url="/mcp"))
