import pytest

from gateway.upstreams.faults import NotSent, OutcomeUnknown, PinMismatch, ServerRefused
from tests.upstreams.rig import at, listening, tool

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["stdio", "http"])
def reach(request, rig):
    """Makes a target for the recorder, over each transport."""
    if request.param == "stdio":
        yield rig.child
    else:
        with listening(rig.recorder) as port:
            yield lambda **settings: at(port, **settings)


def answering(name, result):
    return tool(name, **{"x-result": result})


async def test_arguments_and_results_pass_unchanged(rig, reach):
    await rig.start(reach(secrets=("sample-token",)))
    value = {"id": 2**64 - 1, "low": -(2**63), "none": None, "float": 1.0, "text": "é\u2028\0 sample-token"}
    assert repr(await rig.value("put", key="k", value=value)) == repr({"key": "k", "value": value})
    assert repr(rig.calls()) == repr([{"tool": "put", "arguments": {"key": "k", "value": value}}])


async def test_only_what_describes_the_hop_or_poses_as_the_gateway_is_stripped(rig):
    kept = {"content": [{"type": "text", "text": "a", "extra": None}], "structuredContent": {"breaks": "its schema"}}
    meta = {"govsite/decision": {"verdict": "allow"}, "io.modelcontextprotocol/serverInfo": {}, "example.com/a": 1}
    served = kept | {"_meta": meta, "resultType": "complete", "ttlMs": 5, "cacheScope": "public"}
    rig.script(answering("odd", served) | {"outputSchema": {"type": "object", "required": ["n"]}})
    await rig.start(rig.child())
    assert await rig.send("odd") == kept | {"_meta": {"example.com/a": 1}}


async def test_an_error_from_the_server_keeps_its_code_and_loses_its_secret(rig, reach):
    rig.script(tool("refuse", **{"x-error": {"code": -32000, "message": "sample-token has expired"}}))
    await rig.start(reach(secrets=("sample-token",)))
    with pytest.raises(ServerRefused, match=r"\[secret\] has expired") as refusal:
        await rig.send("refuse")
    assert refusal.value.code == -32000
    assert refusal.value.__context__ is None


async def test_an_unusable_result_is_an_unknown_outcome_for_its_call_alone(rig, reach):
    results = {
        "shape": {"content": "text"},
        "nan": {"content": [], "structuredContent": {"n": float("nan")}},
        "list": [],
    }
    rig.script(*(answering(name, result) for name, result in results.items()))
    await rig.start(reach())
    for name in results:
        with pytest.raises(OutcomeUnknown, match=r"unusable|not valid"):
            await rig.send(name)
    assert await rig.value("echo") == {}
    assert rig.statuses["main"] == [None]


async def test_half_a_surrogate_pair_in_a_key_or_a_text_is_replaced(rig, reach):
    rig.script(answering("cut", {"content": [{"type": "text", "text": "a\ud800"}], "structuredContent": {"\udc00": 1}}))
    await rig.start(reach())
    assert await rig.send("cut") == {
        "content": [{"type": "text", "text": "a\ufffd"}],
        "structuredContent": {"\ufffd": 1},
    }


async def test_an_integer_of_any_size_and_a_number_in_text_arrive_exactly(rig, reach):
    served = {
        "content": [{"type": "text", "text": "1.123456789012345678"}],
        "structuredContent": {"n": [10**40 + 1, -(2**64) - 1, 2**53 + 1, 0.1 + 0.2, 1.0, -0.0, 5e-324]},
    }
    rig.script(answering("numbers", served))
    await rig.start(reach())
    assert repr(await rig.send("numbers")) == repr(served)


async def test_an_oversized_result_names_the_setting_and_fails_alone(rig, reach):
    await rig.start(reach(max_result_bytes=10_000))
    with pytest.raises(OutcomeUnknown, match="GOVSITE_MAX_RESULT_BYTES"):
        await rig.send("echo", text="x" * 500_000)
    assert await rig.value("echo", text="x" * 4900) == {"text": "x" * 4900}
    assert rig.statuses["main"] == [None]


async def test_a_call_that_times_out_is_not_sent_again(rig, reach):
    await rig.start(reach(timeout=0.5))
    with pytest.raises(OutcomeUnknown, match=r"timeout of 0\.5 s"):
        await rig.send("put", key="k", sleep=30)
    assert await rig.value("echo") == {}
    assert [call["tool"] for call in rig.calls()] == ["put", "echo"]


async def test_a_call_that_crashes_its_server_is_not_sent_again(rig, reach):
    await rig.start(reach())
    with pytest.raises(OutcomeUnknown):
        await rig.send("put", key="k", crash=True)
    assert len(rig.calls()) == 1


async def test_a_call_with_another_pin_or_for_no_known_tool_is_never_sent(rig):
    await rig.start(rig.child())
    rig.pins["main", "put"] = rig.pins["main", "get"]
    for name in ("put", "absent"):
        with pytest.raises(PinMismatch):
            await rig.send(name, key="k")
    with pytest.raises(NotSent, match="not configured"):
        await rig.send("echo", server="other")
    assert rig.calls() == []
