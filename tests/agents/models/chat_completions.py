"""OpenAI's Chat Completions API."""

import json

from tests.agents.models.scripted import DONE, text_of

PATH = "/v1/chat/completions"
USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


def results(request):
    return [text_of(message["content"]) for message in request["messages"] if message["role"] == "tool"]


def reply(request, call, call_id):
    message = {"role": "assistant", "content": None if call else DONE}
    if call:
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        message["tool_calls"] = [{"index": 0, "id": call_id, "type": "function", "function": function}]
    choice = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    completion = {"id": f"chat_{call_id}", "created": 1, "model": request["model"], "usage": USAGE}
    if request.get("stream"):
        return [completion | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}]
    return completion | {"object": "chat.completion", "choices": [choice | {"message": message}]}
