"""OpenAI's Responses API."""

import json

from tests.agents.models.scripted import DONE, text_of

PATH = "/v1/responses"
USAGE = {
    "input_tokens": 1,
    "output_tokens": 1,
    "total_tokens": 2,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}


def results(request):
    outputs = [item for item in request["input"] if item.get("type", "").endswith("_output")]
    return [json.dumps(item["tools"]) if "tools" in item else text_of(item["output"]) for item in outputs]


def reply(request, call, call_id):
    if call and call.tool == "tool_search":
        item = {"type": "tool_search_call", "call_id": call_id, "execution": "client", "arguments": call.arguments}
    elif call and isinstance(call.arguments, str):
        item = {"type": "custom_tool_call", "call_id": call_id, "name": call.tool, "input": call.arguments}
    elif call:
        item = {"type": "function_call", "call_id": call_id, "name": call.tool, "arguments": json.dumps(call.arguments)}
        item |= {"namespace": call.namespace} if call.namespace else {}
    else:
        content = [{"type": "output_text", "text": DONE, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    item |= {"id": f"item_{call_id}", "status": "completed"}
    response = {"id": f"resp_{call_id}", "object": "response", "created_at": 1, "model": request["model"]}
    completed = response | {"status": "completed", "output": [item], "usage": USAGE}
    if not request.get("stream"):
        return completed
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": completed},
    ]
