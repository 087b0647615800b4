import json

import pytest

from gateway.telemetry.trace_context import parse_trace
from tests.telemetry.rig import CANARY, PARENT, SPAN, TRACE, mirror

OTHER = f"00-{'1' * 32}-{'2' * 16}-00"


@pytest.mark.parametrize(
    "parent",
    [
        *(None, 7, [PARENT], "", PARENT.upper(), PARENT[:-1], f"{PARENT}\n", f"{PARENT}-more", f"{PARENT},{PARENT}"),
        *(f"ff{PARENT[2:]}", PARENT.replace(TRACE, "0" * 32), PARENT.replace(SPAN, "0" * 16)),
    ],
)
def test_a_malformed_parent_is_no_trace(parent):
    assert parse_trace(parent, "a=1") is None


def test_a_later_version_is_passed_on_without_its_unknown_fields_and_flags():
    assert parse_trace(f"01-{TRACE}-{SPAN}-fd-{CANARY}", None).fields() == {"traceparent": PARENT}


@pytest.mark.parametrize(
    "state",
    [
        *(7, "free text", "A=1", "a=", "a=1,a=2", "a=1\r\nCookie: b", "a=é"),
        ",".join(f"k{n}=1" for n in range(33)),
        ",".join(f"k{n}={'v' * 200}" for n in range(3)),
    ],
)
def test_a_malformed_or_long_state_is_dropped_alone(state):
    assert parse_trace(PARENT, state).fields() == {"traceparent": PARENT}


@pytest.mark.slow
def test_the_callers_trace_reaches_an_http_server_and_stays_with_its_own_call(site):
    tool = {"server": "mirror", "mode": "read", "scopes": ["read:store"]}
    site.apply(servers={"mirror": {"url": site.enter_context(mirror())}}, tools={"mirror": tool})
    reader = site.caller("reader")

    def arrives(meta, headers=()):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "mirror", "_meta": meta}}
        answer = reader.http.post(reader.url, json=call, headers=headers).text
        sent = json.loads(answer.rpartition("data: ")[2])["result"]["structuredContent"]
        assert CANARY not in answer
        in_meta, in_headers = ({k: v for k, v in sent[part].items() if k.startswith("trace")} for part in sent)
        assert in_meta == in_headers
        return in_meta

    whole = {"traceparent": PARENT, "tracestate": "a=1,b@c=2"}
    in_headers = [("traceparent", PARENT), ("tracestate", "a=1 ,"), ("tracestate", "b@c=2"), ("baggage", f"a={CANARY}")]
    for path in ({"progressToken": 1}, {}):
        assert arrives(path | whole | {"baggage": f"a={CANARY}"}) == whole
        assert arrives(path) == {}
        assert arrives(path | {"traceparent": OTHER}, in_headers) == {"traceparent": OTHER}
        assert arrives(path | {"traceparent": {"not": CANARY}}, {"traceparent": CANARY}) == {}
        assert arrives(path, [("traceparent", PARENT), ("traceparent", OTHER)]) == {}
        assert arrives(path, in_headers) == whole


def test_it_reaches_a_stdio_server_of_an_earlier_revision(site):
    wire = site.folder / "wire"
    site.apply(servers={"store": {"command": ["sh", "-c", 'tee "$0" | "$@"', str(wire), *site.recorder()["command"]]}})
    site.caller("reader").request("tools/call", {"name": "echo", "_meta": {"traceparent": PARENT}})
    site.close()
    [call] = [sent for sent in map(json.loads, wire.read_text().splitlines()) if sent.get("method") == "tools/call"]
    assert call["params"]["_meta"] == {"traceparent": PARENT, "progressToken": call["id"]}
