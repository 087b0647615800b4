"""A large result is worked on away from the event loop, in short steps, and comes out as a small one would."""

import asyncio
import random
import threading

import pytest
from mcp_types.methods import serialize_server_result

from gateway.costs.batches import BATCH, in_batches
from gateway.costs.weights import LIGHT
from gateway.mcp import resources, results
from gateway.runtime.sending import servers
from gateway.upstreams import calls as upstream_calls
from gateway.upstreams import transport
from gateway.upstreams.secrets import redaction
from gateway.upstreams.tools import catalog
from tests.rig.libraries import OPEN, library, read

LEGACY, MODERN = "2025-11-25", "2026-07-28"
PARTS = [{"type": "text", "text": str(number), "unknown": 1} for number in range(2 * BATCH + 1)]


def reply_with(value):
    return b'{"jsonrpc":"2.0","id":1,"result":{"a":%b}}' % value


@pytest.mark.parametrize(
    "message",
    [
        reply_with(b"[1, 1.0, -0, -0.0, 0.1234567890123456789012, 1e999, NaN, -Infinity, 18446744073709551616, null]"),
        reply_with('["é😀", "\\ud83d\\ude00", "\\\\ud83d", {"b": 1, "c": 2, "b": 3}]'.encode()),
        *map(reply_with, (b'"\\ud83d"', b'{"\\ude00": 1}', b'"\xff"', b'"\xed\xa0\xbd"', b'"\n"', b"[1,]", b"01")),
        *(reply_with(b"[" * n + inner + b"]" * n) for n in (198, 199, 200, 5000) for inner in (b"", b"1")),
        b"\xef\xbb\xbf" + reply_with(b"1"),
        reply_with(b"1") + b"{}",
        b'{"jsonrpc":"2.0","id":true,"result":{}}',
        b'{"jsonrpc":"2.0","id":1.0,"result":{}}',
        b'{"jsonrpc":"2.0","id":"1","result":[]}',
        b'{"jsonrpc":"2.0","id":null,"error":{"code":"5","message":"no","data":[1]}}',
        b'{"jsonrpc":"2.0","id":1,"method":"ping","result":{}}',
        b'{"jsonrpc":"2.0","method":"notifications/message","params":{"a":1}}',
        b"[]",
    ],
    ids=lambda message: f"{message[-60:]!r} of {len(message)}",
)
def test_a_long_message_is_read_as_a_short_one_is(message):
    short, long = (asyncio.run(transport.parse_message(message + b" " * more)) for more in (0, LIGHT))
    assert repr(long) == repr(short)


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
@pytest.mark.parametrize("unfit_at", [None, 0, BATCH + 1])
@pytest.mark.parametrize("structured", [None, {}, {"a": [None, {"b": None}, 1.0, 2**70]}])
def test_a_result_shaped_in_batches_is_what_the_sdk_makes_of_the_whole(revision, unfit_at, structured):
    parts = [{"type": "text"} if number == unfit_at else part for number, part in enumerate(PARTS)]
    result = {"structuredContent": structured, "content": parts, "isError": False, "_meta": {"a": 1}, "unknown": 1}

    def outcome(shape, *inputs):
        try:
            return repr(shape(*inputs))
        except ValueError:
            return "refused"

    whole = outcome(serialize_server_result, "tools/call", revision, result | {"resultType": "complete"})
    # In a modern revision, the SDK would pass on a result with an unfit part as one with no content.
    assert outcome(results.shaped, "tools/call", revision, result) == (whole if unfit_at is None else "refused")


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
@pytest.mark.parametrize(
    ("method", "key", "item"),
    [
        ("resources/read", "contents", {"uri": "note://a", "text": "a"}),
        ("resources/list", "resources", {"uri": "note://a", "name": "a", "unknown": 1}),
        ("resources/templates/list", "resourceTemplates", {"uriTemplate": "note://{id}", "name": "a"}),
        ("prompts/list", "prompts", {"name": "a"}),
        ("prompts/get", "messages", {"role": "user", "content": PARTS[0]}),
    ],
)
def test_a_long_resource_prompt_or_list_is_what_the_sdk_makes_of_the_whole(revision, method, key, item):
    result = {key: [item] * len(PARTS), "ttlMs": 0, "cacheScope": "private"}
    whole = serialize_server_result(method, revision, result | {"resultType": "complete"})
    assert results.shaped(method, revision, result) == whole
    assert len(whole[key]) == len(PARTS)
    with pytest.raises(ValueError, match="validation error"):
        results.shaped(method, revision, result | {key: [*result[key], {}]})


@pytest.mark.parametrize("member", ["messages", "contents", "resources"])
def test_a_long_list_that_is_not_the_methods_own_is_dropped_as_any_unknown_member_is(member):
    fitted = results.shaped("tools/call", LEGACY, {"content": PARTS[:1], member: PARTS})
    assert fitted == {"content": [{"type": "text", "text": "0"}]}


def test_a_reply_with_both_a_result_and_an_error_is_an_error():
    both = b'{"jsonrpc":"2.0","id":1,"result":{"content":[]},"error":{"code":-32602,"message":"failed"}}'
    assert asyncio.run(transport.parse_message(both)).error.message == "failed"


def test_shaping_copies_only_the_later_parts_that_it_changes():
    part = {"type": "text", "text": "a"}
    fitted = results.shaped("tools/call", MODERN, {"content": [*[part] * 2 * BATCH, part | {"unknown": 1}]})
    assert fitted["content"][BATCH] is part
    assert fitted["content"] == [part] * (2 * BATCH + 1)


def test_a_large_resource_is_shaped_and_encoded_aside(site, monkeypatch):
    site.apply(servers={"a": library(site, "a", OPEN)})
    threads, shaped = [], results.shaped

    def watched(*inputs):
        threads.append(threading.current_thread().name)
        return shaped(*inputs)

    monkeypatch.setattr(resources, "shaped", watched)
    small = read(site.caller("reader"), "note://a")
    monkeypatch.setattr(results, "LIGHT", 0)
    assert read(site.caller("reader"), "note://a")["contents"] == small["contents"]
    assert [name.startswith("govsite-aside") for name in threads] == [False, True]


def test_the_sdk_is_given_neither_structured_content_nor_all_parts_at_once(monkeypatch):
    given = []

    def noting(method, revision, result, **_):
        given.append(result)
        return {"content": []}

    monkeypatch.setattr(results, "serialize_server_result", noting)
    results.shaped("tools/call", LEGACY, {"content": PARTS, "structuredContent": {"a": 1}})
    assert [len(each["content"]) for each in given] == [BATCH, BATCH, 1]
    assert not any(each.get("structuredContent") for each in given)


def test_only_the_first_batch_carries_the_other_members():
    batches = in_batches({"description": "d" * 2 * BATCH, "messages": PARTS}, "description", "messages")
    assert [list(batch) for batch in batches] == [["description", "messages"], ["messages"], ["messages"]]
    assert [part for batch in batches for part in batch["messages"]] == PARTS


def test_an_unfit_part_is_found_in_the_last_batch():
    assert upstream_calls._problem({"content": PARTS}) is None
    assert "form of a tool result" in upstream_calls._problem({"content": [*PARTS, {"type": "text"}]})


def test_a_secret_is_redacted_wherever_it_lies_across_the_stretches_of_a_text(monkeypatch):
    secrets, draw = ("abab", "ababba/b", "bb"), random.Random(1)
    texts = ["".join(draw.choices(["a", "b", "/", "%2F", "ababba", "[secret]"], k=60)) for _ in range(200)]
    at_once = redaction.redact(texts, secrets)
    monkeypatch.setattr(redaction, "_STRETCH", 7)
    assert redaction.redact(texts, secrets) == at_once != texts


def test_redaction_copies_only_what_holds_a_secret():
    value = {"clean": [{"a": "b"}], "other": [{"a": "sample-token"}]}
    redacted = redaction.redact(value, ("sample-token",))
    assert redacted["clean"] is value["clean"]
    assert (redacted["other"], value["other"]) == ([{"a": "[secret]"}], [{"a": "sample-token"}])


def test_each_step_of_a_large_result_is_set_aside_and_none_of_a_small_one(site, monkeypatch):
    large = {"content": PARTS, "structuredContent": {"text": "sample-token " + "x" * LIGHT}}
    store = site.recorder(tools=[{"name": "get", "inputSchema": {"type": "object"}, "x-result": large}])
    site.apply(servers={"store": store | {"env": {"TOKEN": "sample-token"}}})
    reader, set_aside = site.caller("reader"), []

    def watch(module, name):
        def watched(*inputs):
            if threading.current_thread().name.startswith("govsite-aside"):
                set_aside.append(name)
            return step(*inputs)

        step = getattr(module, name)
        monkeypatch.setattr(module, name, watched)

    steps = {"_parsed": transport, "_tidied": upstream_calls, "redact": servers, "encode_in_steps": results}
    for name, module in steps.items():
        watch(module, name)
    assert (reader.call("echo").verdict, set_aside) == ("allow", [])
    answer = reader.call("get")
    assert set_aside == list(steps)
    assert answer["structuredContent"] == {"text": "[secret] " + "x" * LIGHT}
    assert answer.text.split() == [part["text"] for part in PARTS]


@pytest.mark.parametrize(("length", "set_aside"), [(1, False), (LIGHT, True)])
def test_a_servers_long_list_of_tools_is_gone_through_aside(site, monkeypatch, length, set_aside):
    threads, offer = set(), catalog._offer
    monkeypatch.setattr(catalog, "_offer", lambda *given: threads.add(threading.current_thread().name) or offer(*given))
    tools = [{"name": "long", "description": "x" * length, "inputSchema": {"type": "object"}}]
    site.apply(servers={"store": site.recorder(tools=tools)})
    assert site.caller("reader").call("echo").verdict == "allow"
    assert {name.startswith("govsite-aside") for name in threads} == {set_aside}
