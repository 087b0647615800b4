"""Anthropic's Messages API, streamed."""

import json

from tests.agents.models.scripted import DONE, text_of

PATH = "/v1/messages"
USAGE = {"input_tokens": 1, "output_tokens": 1}


def results(request):
    contents = [message["content"] for message in request["messages"] if isinstance(message["content"], list)]
    return [text_of(block["content"]) for content in contents for block in content if block["type"] == "tool_result"]


def reply(request, call, call_id):
    if call:
        block = {"type": "tool_use", "id": call_id, "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": request["model"]}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": USAGE},
        {"type": "message_stop"},
    ]
