from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.telemetry.rig import CANARY, PARENT, SPAN, TRACE, Collector, attributes_of, mirror


def test_spans_join_the_callers_trace_and_hold_nothing_that_an_agent_or_a_server_wrote(site, settings):
    collector = site.enter_context(Collector())
    settings.GOVSITE_OTLP_URL = f"{collector.url}/v1/traces"
    refusing = {"name": "get", "inputSchema": {"type": "object"}, "x-error": {"code": -32000, "message": CANARY}}
    site.apply(
        servers={"store": site.recorder(tools=[refusing]), "mirror": {"url": site.enter_context(mirror())}},
        tools={"mirror": {"server": "mirror", "mode": "read", "scopes": ["read:store"]}},
    )
    writer = site.caller("writer")

    def traced(parent):
        meta = {"traceparent": parent, "tracestate": "a=1"}
        return writer.request("tools/call", {"name": "mirror", "arguments": {"text": CANARY}, "_meta": meta})

    answer, unsampled = traced(PARENT), traced(f"00-{'1' * 32}-{SPAN}-00")
    assert CANARY in writer.call("get", key=CANARY).text
    assert "error" in writer.call(CANARY)
    asked = writer.call("put", key=CANARY, value=CANARY)
    site.vote(asked.approval, site.user("approver-1", "approvers"))
    assert writer.wait(asked.approval).decision["state"] == "done"
    site.close()

    spans = collector.spans()
    calls, sends = (
        {span.name.removeprefix("tools/call "): span for span in spans if span.kind == kind}
        for kind in (Span.SPAN_KIND_SERVER, Span.SPAN_KIND_CLIENT)
    )
    assert (set(calls), set(sends), len(spans)) == (
        {"mirror", "get", "(unknown)", "put", "govsite_check_approval"},
        {"mirror", "get", "put"},
        8,
    )
    call, send = calls["mirror"], sends["mirror"]
    assert (call.trace_id.hex(), call.parent_span_id.hex()) == (TRACE, SPAN)
    assert (send.trace_id, send.parent_span_id) == (call.trace_id, call.span_id)
    arrived = answer["structuredContent"]["meta"]
    assert (arrived["traceparent"], arrived["tracestate"]) == (f"00-{TRACE}-{send.span_id.hex()}-01", "a=1")
    assert unsampled["structuredContent"]["meta"]["traceparent"].startswith(f"00-{'1' * 32}-")
    assert attributes_of(call) == {
        "mcp.method.name": "tools/call",
        "gen_ai.tool.name": "mirror",
        "govsite.agent": "writer",
        "govsite.verdict": "allow",
        "govsite.reason": "read",
        "govsite.seq": answer.decision["seq"],
    }
    assert (sends["get"].status.code, send.status.code) == (Status.STATUS_CODE_ERROR, Status.STATUS_CODE_UNSET)
    assert attributes_of(sends["put"])["govsite.action"] == attributes_of(calls["put"])["govsite.action"]
    exported = b"".join(collector.bodies)
    assert CANARY.encode() not in exported and writer.key.encode() not in exported
